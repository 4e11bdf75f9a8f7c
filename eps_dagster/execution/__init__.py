"""Building and committing partitions, on workers and GPUs, within a budget."""
