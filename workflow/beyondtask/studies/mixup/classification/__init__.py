"""Methods compared on an image dataset (Tables 2 to 5, Figure 19)."""
