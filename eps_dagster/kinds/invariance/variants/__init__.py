"""The edits that make a variant of a story."""
