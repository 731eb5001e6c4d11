"""The look of every figure, and the marks that studies draw with."""
