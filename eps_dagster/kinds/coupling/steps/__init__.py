"""The assets of a coupling study."""
