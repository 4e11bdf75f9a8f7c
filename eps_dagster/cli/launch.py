"""The console script imports nothing heavy until a command needs it."""

import atexit
import errno
import gc
import os
import sys

from eps_dagster.errors import EpsError

_DISK_FULL = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT))
# At Python's 700, a large study spends seconds on visits to torch's and Dagster's own objects.
GC_THRESHOLD = 10_000


def main() -> None:
    gc.set_threshold(GC_THRESHOLD)
    atexit.register(gc.freeze)  # or Python's last collections take a second to visit them all
    from eps_dagster.cli.app import app

    try:
        app(prog_name="eps")
    except EpsError as error:
        print(f"{'Halted' if error.exit_status == 3 else 'Error'}: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except Exception as error:
        # By its words, since safetensors and a worker pass on only the text of the system's error.
        if full := next((each for each in _DISK_FULL if each in str(error)), None):
            where = f" ({path})" if (path := getattr(error, "filename", None)) else ""
            advice = "Make room, perhaps with `eps prune`, and try again. Finished work is kept"
            print(f"Error: The disk is full: {full}{where}. {advice}.", file=sys.stderr)
        elif isinstance(error, OSError):
            print(f"Error: {error}", file=sys.stderr)
        else:
            raise
        sys.exit(1)
