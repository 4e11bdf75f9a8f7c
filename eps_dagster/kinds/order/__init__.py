"""The order study: how far an answer depends on the order of its options."""
