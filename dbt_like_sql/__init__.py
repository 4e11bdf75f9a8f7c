"""SELECT files, their declared tests, and the runner that orders and executes them."""
