"""Compare two studies: whether the effects transfer, and whether two judges agree."""
