"""Stage 2 edits single layers, at several doses, in the units that the grid moved."""
