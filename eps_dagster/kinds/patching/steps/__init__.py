"""The steps of a patching study, each with the gates on what it produces."""
