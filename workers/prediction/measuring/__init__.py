"""Runs programs: to calibrate a platform, to check a prediction, and to fill in unknowns."""
