"""The assets of a ladder that a patching study lacks, or builds in another way."""
