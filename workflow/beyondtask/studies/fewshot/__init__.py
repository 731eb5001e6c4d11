"""Few-shot transfer to novel classes (Sections 4.4.4 and 5.4.3)."""
