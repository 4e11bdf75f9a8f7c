"""Simulates every interval and test that a study reports. See docs/calibration.md."""
