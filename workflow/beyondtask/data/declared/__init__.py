"""What a configuration says of a dataset, and what is known of it before it is prepared."""
