"""The `anthropic` judge collects ended batches, buys new items and answers with what is known."""

from __future__ import annotations

import functools
import logging
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from eps_dagster.errors import EpsError, InputError
from eps_dagster.judge.cache import by_key, item_keys, load_verdicts
from eps_dagster.judge.database import PROVIDER_LOCK, Database, reading, writing
from eps_dagster.judge.interface import Item, Judgement
from eps_dagster.judge.prompts import SYSTEM, question
from eps_dagster.judge.provider.batches import Batches
from eps_dagster.judge.provider.failures import TransportFailure
from eps_dagster.judge.provider.journal import Journal
from eps_dagster.judge.provider.ledger import Budget, load_charges
from eps_dagster.judge.provider.parity import ParityCheck
from eps_dagster.judge.provider.synchronous import ask_each
from eps_dagster.judge.reasons import missing
from eps_dagster.judge.settings import ASSUMED_PRICES, AnthropicSettings

if TYPE_CHECKING:
    from eps_dagster.judge.provider.api import Api

log = logging.getLogger(__name__)


class AnthropicJudge:
    """It holds no state: any process with the same folder can take over between calls."""

    def __init__(self, settings: AnthropicSettings, folder: Path, account: str) -> None:
        self.settings, self._folder, self._account = settings, folder, account

    @functools.cached_property
    def _api(self) -> Api:
        """Make the client on first use, so that cached items need neither a key nor the SDK."""
        from eps_dagster.judge.provider.api import Api

        return Api(self.settings)

    def preflight(self) -> None:
        model = self.settings.model
        try:
            lifecycle = self._api.lifecycle()
            if lifecycle in ("retired", "unknown"):
                raise InputError(
                    f"The judge's model, {model}, is {lifecycle} at the provider. "
                    f"Set judge.model to one of: {', '.join(self._api.models())}."
                )
        except TransportFailure as failure:
            raise EpsError(
                f"The provider could not be asked about {model} ({failure}): "
                "check the connection, and ANTHROPIC_BASE_URL if it is set."
            ) from None
        if lifecycle == "deprecated":
            log.warning("%s is deprecated: finish the study before it is retired.", model)
        if self.settings.rates is ASSUMED_PRICES:
            log.warning("No prices are listed for %s, so high ones apply: set judge.prices.", model)

    def score(self, items: Sequence[Item], *, urgent: bool = False) -> list[Judgement | None]:
        """An item carries the usage that this account paid for it, at its first place in `items`.
        One that another account paid for carries none."""
        keys = cache_keys(self.settings, items)
        wanted = by_key(keys, items)
        while True:
            with writing(self._folder, PROVIDER_LOCK) as database:
                answers = self._advance(database, wanted, urgent)
                charges = load_charges(database, self._account, answers)
            if not urgent or len(answers) == len(wanted):
                break
            log.info("%d urgent items wait for a batch to end.", len(wanted) - len(answers))
            time.sleep(self.settings.poll_interval_s)

        def answer(key: str | None) -> Judgement | None:
            if key is None:
                return missing("empty", "rules")
            if (found := answers.get(key)) is None or key not in charges:
                return found
            verdict = (found.score, found.missing_reason, found.transport, found.reasoning)
            return Judgement(*verdict, *charges.pop(key))

        return [answer(key) for key in keys]

    def ended_batches(self) -> list[str]:
        """Return those of `pending_batches` that another call of `score` would now act on."""
        with reading(self._folder) as database:
            journal = Journal(database, self._account)
            return [
                submission.label
                for submission in journal.awaited()
                if not submission.is_open
                or self._batches(journal).locate(submission).state != "processing"
            ]

    def cancel_batches(self) -> int:
        """Ask the provider to stop this account's batches, and say how many it will. The next
        `score` takes what they had answered, and asks again for the rest."""
        if not pending_batches(self._folder, self._account):
            return 0
        with writing(self._folder, PROVIDER_LOCK) as database:
            journal = Journal(database, self._account)
            own = (s for s in journal.awaited() if s.is_open and s.account == self._account)
            return sum(self._batches(journal).cancel(submission) for submission in own)

    def _advance(
        self, database: Database, wanted: Mapping[str, Item], urgent: bool
    ) -> dict[str, Judgement]:
        """Take every step that needs no waiting. A key is left out only while a batch is open."""
        journal = Journal(database, self._account)
        journal.reset_earlier_attempts(wanted)
        journal.wait_on(set(journal.in_flight(wanted).values()))
        for submission in journal.awaited():
            if submission.is_open:
                self._batches(journal).collect(submission)

        verdicts = load_verdicts(database, wanted)
        lost = journal.given_up(wanted, self.settings.max_attempts)
        taken = verdicts.keys() | lost.keys() | journal.in_flight(wanted).keys()
        if new := {key: item for key, item in wanted.items() if key not in taken}:
            if not urgent and self.settings.batches(len(new)):
                self._batches(journal).submit(new, self._budget(database))
            else:
                self._ask_each(database, new, journal.record_final)
            verdicts |= load_verdicts(database, new)
            lost |= journal.given_up(new, self.settings.max_attempts)

        refused = {k for k, v in verdicts.items() if v.missing_reason == "refused_in_batch"}
        if refused := refused - lost.keys():
            # The parity sample is drawn from all the scores, so it waits until they are in.
            is_complete = len(verdicts.keys() | lost.keys()) == len(wanted)
            undecided = (
                self._reissue(database, wanted, verdicts, refused) if is_complete else refused
            )
            verdicts |= load_verdicts(database, refused)
            lost |= journal.given_up(refused, self.settings.max_attempts)
            verdicts = {key: each for key, each in verdicts.items() if key not in undecided}

        journal.mark_reported(lost)
        journal.stop_waiting_on_closed()
        return verdicts | lost

    def _reissue(
        self,
        database: Database,
        wanted: Mapping[str, Item],
        verdicts: Mapping[str, Judgement],
        refused: set[str],
    ) -> set[str]:
        """Ask synchronously for what a batch refused, if parity allows. Return the keys that must
        wait for the budget."""
        parity = ParityCheck(database, self.settings)
        if sample := {key: wanted[key] for key in parity.still_to_sample(verdicts)}:
            record = functools.partial(parity.record, self._account, verdicts)
            if self._ask_each(database, sample, record):
                return refused
        result = parity.result()
        if result is None or not result.passed:
            log.warning("%d items that a batch refused stay unscored: %s", len(refused), result)
            return set()
        journal = Journal(database, self._account)
        return self._ask_each(database, {k: wanted[k] for k in refused}, journal.record_final)

    def _ask_each(
        self,
        database: Database,
        items: Mapping[str, Item],
        record: Callable[[dict[str, Judgement]], None],
    ) -> set[str]:
        budget = self._budget(database)
        return ask_each(self._api.ask, items, budget, self.settings.concurrency, record)

    def _budget(self, database: Database) -> Budget:
        return Budget(database, self._account, self.settings)

    def _batches(self, journal: Journal) -> Batches:
        return Batches(self._api, journal, self.settings)


def cache_keys(settings: AnthropicSettings, items: Sequence[Item]) -> list[str | None]:
    return item_keys(items, (settings.cache_key_fields(), SYSTEM), question)


def pending_batches(folder: Path, account: str) -> list[str]:
    """List the batches whose results an account has yet to take, without network or SDK."""
    with reading(folder) as database:
        return [submission.label for submission in Journal(database, account).awaited()]


def abandon_batch(folder: Path | str, account: str, batch_id: str) -> None:
    """Stop waiting for a batch that the provider no longer has. Its items are bought again."""
    with writing(Path(folder), PROVIDER_LOCK) as database:
        journal = Journal(database, account)
        found = [each for each in journal.awaited() if each.is_open and each.label == batch_id]
        if not found:
            raise InputError(f"{account} is not waiting for a batch {batch_id}.")
        journal.close(found[0], {})
