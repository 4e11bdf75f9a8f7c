"""The `eps` command."""
