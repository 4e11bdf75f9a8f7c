"""A published ladder, as a study."""
