"""Trials onto Ray. The only code that imports Ray, and never before `launch` has run."""
