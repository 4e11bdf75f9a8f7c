"""The secondary reads are what the grid shows besides its verdicts."""
