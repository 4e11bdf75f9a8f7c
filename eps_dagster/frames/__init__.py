"""Layouts that the figures of every kind of study are drawn in."""
