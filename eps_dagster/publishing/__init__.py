"""Pack a study as a folder of files that can leave the machine, and unpack it into a store."""
