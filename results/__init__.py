"""Records, the store, Parquet, file reading and statistics."""
