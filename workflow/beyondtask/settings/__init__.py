"""What every settings model shares, and the reading of a configuration file."""
