"""These steps call a model or a judge, and reuse the rows that are already stored."""
