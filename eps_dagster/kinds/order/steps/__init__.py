"""These steps build the assets of an order study."""
