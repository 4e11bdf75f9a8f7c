"""The per-row pages. `eps ui` serves them and `eps report` writes them, through one renderer."""
