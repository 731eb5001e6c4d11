"""One module per dataset format, each with a `load` that returns `Samples`."""
