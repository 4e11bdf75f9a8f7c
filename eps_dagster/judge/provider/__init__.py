"""The `anthropic` judge. Only `api` imports the SDK, and it is imported when first needed."""
