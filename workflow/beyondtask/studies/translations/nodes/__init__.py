"""Translations that classify the vertices of a graph."""
