"""`eps` on the stand-in engine, in processes that a test may kill."""

import errno
import itertools
import multiprocessing
import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from eps_dagster.cli.launch import main
from eps_dagster.core.registry import registry
from eps_dagster.dbt_like_sql.runner import public_models
from eps_dagster.inference import model_host
from tests.support.stand_in import StandIn
from tests.support.syncing import sync_nothing

PROJECT = Path(__file__).parents[2]
PATIENCE_S = 600


def wait_for(condition, what):
    deadline = time.monotonic() + PATIENCE_S
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return found


class Forked:
    """Forked from a server that has done the imports, which take longer than a small study."""

    def __init__(self, root, *arguments, writes_left=None, **environment):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["tests.support.preloaded"])
        self._output = root / f"output-{time.monotonic_ns()}.txt"
        given = (root, arguments, self._output, writes_left, environment)
        self.process = context.Process(target=_eps, args=given)
        self.process.start()

    def wait(self):
        self.process.join(PATIENCE_S)
        return self.process.exitcode

    @property
    def output(self):
        return self._output.read_text()


def _eps(root, arguments, output, writes_left, environment):
    os.chdir(root)
    os.environ.update(environment)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with output.open("w") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    model_host.load, sys.argv = StandIn, ["eps", *arguments]
    sync_nothing()
    if writes_left is not None:
        writes = itertools.count()

        def fsync(descriptor):
            if next(writes) >= writes_left:
                os.ftruncate(descriptor, os.fstat(descriptor).st_size // 2)
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        os.fsync = fsync
    main()


def launched(root, *arguments, **environment):
    """A process of its own, and a group: for runs that start workers, and for workers."""
    with (root / f"output-{arguments[0]}.txt").open("a") as output:
        return subprocess.Popen(
            [sys.executable, "-m", "tests.support.stand_in", *arguments],
            cwd=root,
            env=os.environ | {"PYTHONPATH": str(PROJECT)} | environment,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )


def one_error(output):
    """The last line, before which there is nothing but the assets' progress."""
    *progress, last = output.splitlines()
    assert all(re.fullmatch(r"\w+ +\d.* \([\d.]+ s\)|Warning: .*", line) for line in progress), (
        output
    )
    return last


def engine_log(path):
    """The process and the event of each line."""
    lines = path.read_text().splitlines() if path.exists() else []
    return [(int(line.split()[0]), line.split()[1]) for line in lines]


def tables(workspace):
    """Every public table's rows, but for `files`, which names runs."""
    names = {model.name for model in public_models(registry().sql)} - {"files"}
    with workspace.connect() as connection:
        found = {name: connection.sql(f'from "{name}" order by all').fetchall() for name in names}
    return {name: repr(rows) for name, rows in found.items() if rows}


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def two_free_ports():
    while True:
        with socket.create_server(("127.0.0.1", 0)) as first, suppress(OSError):
            socket.create_server(("127.0.0.1", (port := first.getsockname()[1]) + 1)).close()
            return port
