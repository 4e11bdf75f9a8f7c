"""These limits bound a bank's size. The published one has 39 cells and 1,404 contexts."""

MAX_CONTEXTS = 50_000
MAX_CELLS = 1_000
MAX_VALUES, MAX_CARRIERS = 100, 1_000  # of a cell, whose donors take the square of either to choose
MAX_NAME_LENGTH = 100
MAX_CONTEXT_CHARACTERS = 2_000_000  # about 500,000 tokens
MAX_BANK_CHARACTERS = 256_000_000
