"""Kind `repair`: a variant with its flags taken back on just the files that make it differ."""
