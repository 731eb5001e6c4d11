"""What the experiments that compare methods share: splits, validation and the final fit."""
