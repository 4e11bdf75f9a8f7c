"""A tracing study gives its pairs, its partitions and its report for the terminal."""

from collections import Counter
from collections.abc import Mapping, Sequence

from eps_dagster import extend as eps
from eps_dagster.kinds.tracing.findings import tracing_findings
from eps_dagster.kinds.tracing.maps import strongest
from eps_dagster.kinds.tracing.pairs import PAIRS, Pair, read_pairs
from eps_dagster.kinds.tracing.settings import DIRECTIONS, TracingSettings

PILOT_PAIRS, ASSUMED_PAIRS = 8, 100  # the second for a table that has not been fetched


class TracingStudy(eps.Study):
    settings: TracingSettings

    def make_design(self) -> "TracingStudy":
        self.data = eps.DataFiles(self.file, self.settings.pairs, PAIRS, "pairs")
        self.shards = [f"shard_{at:02}" for at in range(self.settings.shards)]
        ids = list(map(str, range(PILOT_PAIRS if self.is_pilot else ASSUMED_PAIRS)))
        if self.data.local:
            ids = [pair.pair_id for pair in self.pairs([self.data.local_table()])]
        self.sizes = Counter(map(self.shard_of, ids))
        return self

    def pairs(self, tables: Sequence[eps.Table]) -> list[Pair]:
        pairs = read_pairs(tables)
        if self.is_pilot:
            return sorted(pairs, key=lambda pair: eps.digest(pair.pair_id))[:PILOT_PAIRS]
        return pairs

    def shard_of(self, pair_id: str) -> str:
        return self.shards[int(eps.digest(pair_id), 16) % len(self.shards)]

    def min_gap(self, pins: eps.Pins) -> float:
        """A recovery is divided by the gap, which must stand clear of the rounding in D."""
        is_exact = pins.model(self.model).settings.dtype == "float32"
        return self.settings.min_gap or (0.1 if is_exact else 0.5)

    def counts(self) -> Mapping[str, int]:
        return {"pairs": self.sizes.total(), "sites": len(self.settings.sites)}

    def typical_prompts(self) -> Sequence[eps.Conversation]:
        pairs = self.pairs([self.data.local_table()]) if self.data.local else ()
        return [pair.prompts[0] for pair in pairs]

    def warnings(self) -> Sequence[str]:
        found = eps.unused_columns([self.data])
        if not (self.data.local or self.is_pilot):
            found.append(f"Counts assume {ASSUMED_PAIRS} pairs, since the table is on the Hub.")
        return found

    def data_files(self) -> list[eps.DataFiles]:
        return [self.data]

    def report(self, store: eps.Store) -> eps.Report:
        rows = [
            (row["site"], row["where"], eps.with_interval(row["recovery"], row["lo"], row["hi"]))
            for row in strongest(self.stats(store)["trace_map"])
        ]
        note = (
            "A recovery of 1 is the whole difference between the prompts. A position has its peak, "
            "with the layers that reach half of it. A head is written as layer.head."
        )
        return eps.Report(("site", "where", "recovery"), rows, [note])

    def asked(self) -> str:
        return (
            f"Where in {eps.model_name(self.model)} does the difference between a clean and a "
            f"corrupt prompt decide the next token? We copy {DIRECTIONS[self.settings.direction]}, "
            "one place at a time. A place carries the share of the gap between the two answers "
            "that this closes. Shares overlap, and do not sum to 100%."
        )

    def findings(self, store: eps.Store) -> eps.Findings:
        return tracing_findings(self.stats(store))


class TracingStep(eps.Step):
    design: TracingStudy
    options: TracingSettings
