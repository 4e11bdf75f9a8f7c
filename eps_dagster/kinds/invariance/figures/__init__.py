"""The figures of an invariance study."""
