"""These steps build the assets that a patching study lacks, or builds in another way."""
