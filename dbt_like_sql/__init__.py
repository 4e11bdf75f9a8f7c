"""This package holds SELECT files, their declared tests, and the runner that executes them."""
