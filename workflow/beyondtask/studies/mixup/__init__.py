"""Chapter 3: Local Mixup. Each kind of experiment has a package."""
