"""The threshold swept on two spirals (Figures 16 and 17)."""
