"""Continuous batching on a paged cache, for Llama, Qwen2, Qwen3 and Qwen3.5."""
