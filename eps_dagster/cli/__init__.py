"""`app` declares the `eps` commands, and the module named after each one carries it out."""
