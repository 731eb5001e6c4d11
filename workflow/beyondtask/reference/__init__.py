"""The reference of the configuration and its JSON Schema, generated from the settings models."""
