"""`eps ui` starts this process. It is given a listening socket's descriptor and Dagster's
address, and serves until its standard input closes."""

import os
import socket
import sys
import threading
from contextlib import suppress

import uvicorn

from eps_dagster.core import Workspace
from eps_dagster.dashboard.server import dashboard_app


def main(descriptor: str, dagster_url: str) -> None:
    app = dashboard_app(Workspace.current(), dagster_url)
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=2))

    def stop_with_the_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        server.should_exit = True

    threading.Thread(target=stop_with_the_parent, daemon=True).start()
    with suppress(KeyboardInterrupt):
        server.run([socket.socket(fileno=int(descriptor))])


if __name__ == "__main__":
    main(*sys.argv[1:])
