"""Asking item by item, several at a time, within the budget."""

import logging
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from eps_dagster.judge.cache import is_verdict
from eps_dagster.judge.interface import Item, Judgement
from eps_dagster.judge.provider.ledger import Budget

log = logging.getLogger(__name__)

# So many losses in a row mean an outage. Each further item would sit through its retries in vain.
OUTAGE_AFTER = 16


def ask_each(
    ask: Callable[[Item], Judgement],
    items: Mapping[str, Item],
    budget: Budget,
    concurrency: int,
    record: Callable[[dict[str, Judgement]], None],
) -> set[str]:
    """Hand outcomes to `record`, on this thread, as they arrive. Returns the keys that the budget
    cannot cover until a batch has ended."""
    quotes = budget.admit(items, in_batch=False)
    headroom_usd = budget.headroom_usd()
    unsent = deque(items)
    running: dict[Future[Judgement], str] = {}
    losses_in_a_row: list[Judgement] = []

    def take(futures: set[Future[Judgement]]) -> dict[str, Judgement]:
        outcomes = {running.pop(f): f.result() for f in futures if f.exception() is None}
        record(outcomes)
        return outcomes

    with ThreadPoolExecutor(concurrency) as pool:
        try:
            while True:
                while (
                    unsent
                    and len(running) < concurrency
                    and len(losses_in_a_row) < OUTAGE_AFTER
                    and quotes[unsent[0]].reserved_usd <= headroom_usd
                ):
                    key = unsent.popleft()
                    headroom_usd -= quotes[key].reserved_usd
                    running[pool.submit(ask, items[key])] = key
                if not running:
                    break
                done = wait(running, return_when=FIRST_COMPLETED).done
                for key, outcome in take(done).items():
                    headroom_usd += quotes[key].reserved_usd - outcome.cost_usd
                    losses_in_a_row = [] if is_verdict(outcome) else [*losses_in_a_row, outcome]
                for future in done:
                    future.result()  # raises what a request raised
        finally:
            take(set(running))  # on an error or an interrupt, keep what is being paid for

    if len(losses_in_a_row) >= OUTAGE_AFTER:
        last = losses_in_a_row[-1]
        log.warning(
            "The provider is not answering; %d were not sent: %s", len(unsent), last.reasoning
        )
        record(dict.fromkeys(unsent, last))
        return set()
    if unsent:
        budget.run_dry(len(unsent))
    return set(unsent)
