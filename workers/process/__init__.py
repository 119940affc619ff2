"""Supervised commands, timing and machine facts."""
