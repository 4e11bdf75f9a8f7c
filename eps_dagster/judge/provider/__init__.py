"""This is the `anthropic` judge. Only `api` imports the SDK, and it is loaded on first use."""
