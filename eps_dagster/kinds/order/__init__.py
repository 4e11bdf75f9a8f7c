"""The order study measures how far an answer depends on the order of its options."""
