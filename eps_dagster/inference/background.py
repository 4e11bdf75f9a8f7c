"""Run an iterator in a thread of its own, so that a slow consumer does not hold it up."""

import queue
import sys
import threading
from collections.abc import Generator, Iterator
from typing import TypeVar

T = TypeVar("T")
# The engine gives up the GIL at every tensor operation, and waits this long to get it back from a
# busy consumer. Python's own 5 ms would stall it for as long as a shard is reported.
SWITCH_INTERVAL_S = 1e-4


class _End:
    def __init__(self, error: BaseException | None) -> None:
        self.error = error


def in_background(items: Iterator[T], capacity: int) -> Generator[T, None, None]:
    """Yield the items, produced up to `capacity` ahead. Closing the result stops the thread."""
    buffer: queue.Queue[T | _End] = queue.Queue(capacity)
    cancelled = threading.Event()

    def produce() -> None:
        failure = None
        try:
            for item in items:
                buffer.put(item)
                if cancelled.is_set():
                    break
            if isinstance(items, Generator):
                items.close()
        except BaseException as error:
            failure = error
        buffer.put(_End(failure))

    threading.Thread(target=produce, daemon=True).start()
    item: T | _End | None = None
    usual_interval = sys.getswitchinterval()
    try:
        sys.setswitchinterval(SWITCH_INTERVAL_S)
        while not isinstance(item := buffer.get(), _End):
            yield item
        if item.error:
            raise item.error
    finally:
        sys.setswitchinterval(usual_interval)
        cancelled.set()
        while not isinstance(item, _End):
            item = buffer.get()
