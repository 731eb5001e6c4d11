"""The theory in one dimension, and the illustrations (Figures 14 and 15)."""
