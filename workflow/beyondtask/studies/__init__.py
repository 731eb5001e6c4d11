"""One package per study. Studies never import each other."""
