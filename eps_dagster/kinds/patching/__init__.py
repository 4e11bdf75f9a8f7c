"""The patching study sets what a probe reads at a position against what a transplant changes."""
