"""Graphs whose vertices have features and classes, and lists of edges."""
