"""The secondary reads: what the grid shows besides its verdicts."""
