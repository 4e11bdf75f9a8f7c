"""The coupling study trains on right or wrong answers under personas, and measures accuracy."""
