"""The assets of an invariance study."""
