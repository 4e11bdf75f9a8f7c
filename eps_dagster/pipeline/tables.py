"""A short way to declare a table's columns."""

import pyarrow as pa


def schema(text_columns: str, **other_columns: pa.DataType) -> pa.Schema:
    """Text columns, named with spaces between them, and then the others with their types."""
    return pa.schema(dict.fromkeys(text_columns.split(), pa.string()) | other_columns)
