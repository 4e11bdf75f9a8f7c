"""Immutable objects, their manifests, and one pointer to the current one per partition."""
