"""Run Llama, Qwen2, Qwen3 and Qwen3.5 with continuous batching on a paged cache."""
