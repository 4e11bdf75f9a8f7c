"""The order study."""
