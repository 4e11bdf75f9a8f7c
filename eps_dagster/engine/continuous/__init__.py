"""Run a transformers decoder with continuous batching on a paged cache."""
