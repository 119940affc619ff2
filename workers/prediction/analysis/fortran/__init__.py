"""Models the run-time library of flang, as far as counts depend on it."""
