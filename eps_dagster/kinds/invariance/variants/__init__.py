"""These edits make the variants of a story."""
