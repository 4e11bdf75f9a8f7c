"""The patching study: what a probe reads at one position, and what a transplant changes."""
