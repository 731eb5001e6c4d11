"""Table 12: whether a pretrained backbone foresees which novel pairs are hard."""
