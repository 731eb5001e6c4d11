"""The noise that trained classifiers are tested under."""

NOISE_LEVELS = (0.0025, 0.005, 0.0075, 0.01)  # of Table 3, on pixels in [0, 1]
READINGS = {"standard deviation": 1.0, "variance": 0.5}  # the power of a level that gives σ
