"""These steps build the assets of an invariance study."""
