"""A study as a folder of files that can leave the machine, and its way back into a store."""
