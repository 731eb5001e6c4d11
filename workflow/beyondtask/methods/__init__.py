"""The mathematics of the thesis: tensors in, tensors out."""
