"""The files of a published patching run, as a study and as a bank."""
