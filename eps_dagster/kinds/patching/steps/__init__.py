"""Each module holds steps of a patching study, with the gates on what they produce."""
