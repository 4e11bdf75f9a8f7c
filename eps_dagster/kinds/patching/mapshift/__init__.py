"""Test whether a map from context states to answer states predicts a patch's effect."""
