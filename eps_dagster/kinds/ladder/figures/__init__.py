"""The figures of a ladder and its decay."""
