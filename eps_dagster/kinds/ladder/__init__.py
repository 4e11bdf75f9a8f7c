"""The persona ladder: whether one patched position installs or erases a persona, rung by rung."""
