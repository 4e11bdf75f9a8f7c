"""Steps that call a model or a judge, and the rows that they reuse."""
