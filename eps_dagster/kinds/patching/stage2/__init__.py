"""Stage 2: single-layer edits, by layer and dose, on the units that the grid moved."""
