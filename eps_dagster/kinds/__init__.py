"""Each built-in kind of study has a package here."""
