"""The figures of an order study."""
