"""The kind `tune`: the fastest build that still gives the right numbers."""
