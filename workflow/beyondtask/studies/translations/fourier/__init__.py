"""The graph Fourier transform, illustrated."""
