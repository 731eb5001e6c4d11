"""Tables of features, as CSV, Parquet or NumPy files."""
