"""The probes ask what can be read from a position's state."""
