"""These steps build the assets of a coupling study."""
