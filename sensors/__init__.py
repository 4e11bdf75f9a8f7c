"""Sensors that carry a study on when something it waited for has happened."""
