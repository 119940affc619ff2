"""A project's own tests: how each runner lists them, and when it says that one has passed."""
