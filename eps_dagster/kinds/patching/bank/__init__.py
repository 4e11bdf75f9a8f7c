"""A bank is read, expanded, paired, given its donors and rendered to tokens here."""
