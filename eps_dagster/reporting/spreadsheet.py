"""Keep a spreadsheet from reading the text in a CSV file as a formula."""

_FORMULA_STARTS = ("=", "+", "-", "@")


def inert(value: object) -> object:
    """After an apostrophe a spreadsheet takes text as text. Some trim blanks before they look."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS)
    return f"'{value}" if is_formula else value
