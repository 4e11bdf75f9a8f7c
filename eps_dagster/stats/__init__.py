"""Resampling, tests and multiplicity. Knows no kind of study."""
