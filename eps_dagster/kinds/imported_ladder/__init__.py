"""This kind reads a published ladder as a study."""
