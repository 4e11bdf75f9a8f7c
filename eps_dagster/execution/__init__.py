"""Build and commit partitions, on workers and GPUs, within a budget."""
