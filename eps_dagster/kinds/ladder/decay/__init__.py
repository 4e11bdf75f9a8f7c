"""Test whether a patched persona fades within an answer faster than a prompted one."""
