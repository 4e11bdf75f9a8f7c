"""The console script. It imports nothing heavy until a command needs it."""

import errno
import sys
from pathlib import Path

from eps_dagster.errors import EpsError

INSTALLED_IN = Path(__file__).parents[2]


def shadows_our_packages(entry: str) -> bool:
    """Whether an import path has an `assets` or the like that would be found instead of ours."""
    folder = Path(entry).resolve()
    names = (
        name + end for name in ("assets", "resources", "sensors") for end in (".py", "/__init__.py")
    )
    return folder != INSTALLED_IN.resolve() and any((folder / name).is_file() for name in names)


def main() -> None:
    from eps_dagster.cli.app import app

    sys.path[:] = [entry for entry in sys.path if not shadows_our_packages(entry)]
    try:
        app(prog_name="eps")
    except EpsError as error:
        print(f"{'Halted' if error.exit_status == 3 else 'Error'}: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        print(f"Error: {_full_disk(error) if is_full else error}", file=sys.stderr)
        sys.exit(1)


def _full_disk(error: OSError) -> str:
    where = f" ({error.filename})" if error.filename else ""
    return (
        f"The disk is full: {error.strerror}{where}. Make room, perhaps with `eps prune`, and try "
        "again. What was committed is kept."
    )
