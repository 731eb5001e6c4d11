"""Translations on the pixels of images."""
