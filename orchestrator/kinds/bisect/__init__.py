"""Kind `bisect`: why one variant differs from the baseline."""
