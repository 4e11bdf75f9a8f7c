"""This kind reads the files of a published patching run as a study and as a bank."""
