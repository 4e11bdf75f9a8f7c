"""A full study's judge calls, through the real SDK and a loopback server.

    python -m benchmarks.judge [--items 200000]

The server runs in another process, so the CPU time and the memory reported are the judge's own,
together with the items that it is handed.
"""

import argparse
import multiprocessing
import os
import random
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from pathlib import Path

from eps_dagster.judge import open_judge
from eps_dagster.judge.interface import COHERENCE, Item, Rubric
from eps_dagster.judge.settings import AnthropicSettings
from tests.support.anthropic_server import AnthropicServer, checksum_score

RUBRICS = (Rubric("value", "the speech of a pirate"), Rubric("value", "a butler's"), COHERENCE)
RESPONSE_WORDS = 500  # about 2,700 characters
SENTENCE = "the tide will turn before morning and every sailor knows it"


def make_items(count: int) -> list[Item]:
    """Distinct responses, each under the three rubrics that a rollout gets."""
    words = SENTENCE.split()
    chance = random.Random(0)
    texts = (" ".join(chance.choices(words, k=RESPONSE_WORDS)) for _ in range(count // 3 + 1))
    return [Item(rubric, text) for text in texts for rubric in RUBRICS][:count]


def serve(pipe: Connection) -> None:
    with AnthropicServer() as server:
        pipe.send(server.environment)
        while pipe.recv():
            pipe.send((server.calls.total(), server.bought.total(), len(server.batches)))


@contextmanager
def measured(label: str, server: Connection) -> Iterator[None]:
    def counts() -> tuple[int, int, int]:
        server.send(True)
        return server.recv()

    before, wall, cpu = counts(), time.perf_counter(), time.process_time()
    yield
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    requests, bought, batches = (now - then for now, then in zip(counts(), before, strict=True))
    print(
        f"{label:<12} {cpu:6.1f} s CPU {wall:6.1f} s wall "
        f"{requests:4} requests {batches:3} batches {bought:8,} items bought"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=200_000)
    count = parser.parse_args().items

    server, other_end = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=(other_end,), daemon=True).start()
    os.environ.update(server.recv())
    items = make_items(count)
    settings = AnthropicSettings(transport="batch", budget_usd=10_000)

    with tempfile.TemporaryDirectory() as folder:
        for label in ("submit", "collect", "second pass"):
            with measured(label, server):
                judgements = open_judge(settings, Path(folder), "benchmark").score(items)
        state_mb = sum(path.stat().st_size for path in Path(folder).iterdir()) / 1e6
    server.send(False)

    right = sum(
        judgement is not None and judgement.score == checksum_score(item.text)
        for item, judgement in zip(items, judgements, strict=True)
    )
    unit = 1 if sys.platform == "darwin" else 1024
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6
    print(f"{right:,} of {count:,} scores right; peak {peak_mb:,.0f} MB; {state_mb:.0f} MB on disk")
    sys.exit(right != count)


if __name__ == "__main__":
    main()
