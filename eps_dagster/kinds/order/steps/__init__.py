"""The assets of an order study."""
