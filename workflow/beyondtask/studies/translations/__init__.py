"""Chapter 2: graph translations."""
