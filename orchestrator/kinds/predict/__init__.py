"""Kind `predict`: predictions from the source, beside measured or simulated runs."""
