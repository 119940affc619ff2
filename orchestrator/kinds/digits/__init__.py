"""The kind `digits`: how many digits of each output are significant, and where the rest go."""
