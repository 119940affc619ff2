"""The nouns that every other part shares: trial, result, view, provenance and settings."""
