"""The row's schema, the Parquet store and the statistics of samples."""
