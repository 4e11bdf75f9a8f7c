"""The ladder asks whether one patched position installs or erases a persona, rung by rung."""
