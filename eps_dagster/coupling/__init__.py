"""The coupling study."""
