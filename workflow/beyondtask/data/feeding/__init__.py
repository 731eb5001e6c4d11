"""Stored samples as tensors on a device, and their augmentation."""
