"""Kinds `compare-commits` and `rerun`: one program before and after a change."""
