"""Chapter 5: which subsets of classes generalize."""
