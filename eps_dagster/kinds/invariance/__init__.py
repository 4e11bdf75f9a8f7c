"""Moral-judgment invariance: whether a small change of wording reverses a verdict."""
