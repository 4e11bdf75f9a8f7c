"""Escape a user's name reversibly, so that it is safe in ids, partition keys and paths."""

import re

PILOT_SUFFIX = "-pilot"
MEMBER_SEPARATOR = "--"  # between the name of a file with `models` and an entry's label
MAX_NAME_LENGTH = 64
DEVICES_VARIABLE = "EPS_DEVICES"
CPU_WORKERS_VARIABLE = "EPS_CPU_WORKERS"

# Letters of any script, digits, hyphens and lone inner underscores stand for themselves. `__`
# joins the parts of a partition key, and a leading hyphen would read as a command-line option.
_UNSAFE = re.compile(r"[^\w-]|^[_-]|_\Z|_(?=_)")


def escape(name: str) -> str:
    """Write each unsafe character as `~XX` per UTF-8 byte. `~` needs no quoting in URL or shell."""
    return _UNSAFE.sub(lambda match: "".join(f"~{b:02X}" for b in match[0].encode()), name)


def folded(study_name: str) -> str:
    """Two studies with the same result here would share assets, or folders on some systems."""
    return study_name.replace("-", "_").casefold()
