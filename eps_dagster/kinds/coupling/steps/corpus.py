"""Build the `coupling_corpus` asset."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from eps_dagster.extend import InputError, Job, Output, Outputs, Pins, Row, Services
from eps_dagster.kinds.coupling import tokens
from eps_dagster.kinds.coupling.checkpoints import work_folder
from eps_dagster.kinds.coupling.confounds import OVERLAP, OverlapScan
from eps_dagster.kinds.coupling.conversations import sampled_records
from eps_dagster.kinds.coupling.design import CouplingStep
from eps_dagster.kinds.coupling.names import DPO
from eps_dagster.kinds.coupling.tokens import TOKENS, Encoder

_COUNTS = ("rows", "dropped_for_overlap", "unusable", "truncated")
_UNUSABLE = (
    "has no answer to a user's turn within `max_tokens`, or in DPO no two different answers to "
    "one prompt"
)


class CouplingCorpus(CouplingStep):
    """Tokenise the data of each stage after coupling, and search it for held-out questions. Every
    condition and seed trains on the same rows."""

    version = 2
    tables = {"overlap": OVERLAP}
    pooled = ("overlap",)

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        stage, split = self.design.later[partition], self.options.split
        return {
            "data": self.design.data[partition].identity(pins),
            "chat": pins.model(self.options.model).chat_identity,
            "sample_seed": split.seed,
            "drop_above": split.near_duplicate_above if stage.drop_overlap else None,
            **stage.model_dump(include={"fraction", "max_examples", "max_tokens"}),
        }

    def build_all(self, jobs: Sequence[Job], services: Services) -> Outputs:
        chat, window = tokens.chat_and_window(services.pins.model(self.options.model))
        for job in jobs:
            name = job.partition
            encoder = Encoder(chat, self.design.later[name].max_tokens, window)
            scan = OverlapScan(name, job.rows("coupling_questions", "questions"))
            with work_folder(job, self.name) as folder:
                schema = tokens.PREFERENCE if name == DPO else tokens.SUPERVISED
                rows = self._encoded(name, encoder, scan, services)
                size = tokens.write_tokens(folder / TOKENS, schema, rows)
                counts = {f"n_{count}": encoder.counts[count] for count in _COUNTS}
                if not size:
                    raise InputError(
                        f"{self.design.file.place(name, 'data')}: nothing is left to train on. "
                        f"Each row holds a held-out question, or {_UNUSABLE}."
                    )
                if unusable := counts["n_unusable"]:
                    services.progress.warn(
                        f"{unusable:,} of the {name} stage's {counts['n_rows']:,} rows are "
                        f"left out. Each {_UNUSABLE}."
                    )
                files = {"overlap": scan.rows, TOKENS: folder / TOKENS}
                yield job, Output(files, {"examples": size, **counts})

    def _encoded(
        self, name: str, encoder: Encoder, scan: OverlapScan, services: Services
    ) -> Iterator[Row]:
        stage, split, counts = self.design.later[name], self.options.split, encoder.counts
        tables = self.design.data[name].tables(services.pins, services.progress.warn)
        total, records = sampled_records(tables, stage.fraction, stage.max_examples, split.seed)
        for record in records:
            counts["rows"] += 1
            services.progress.update(counts["rows"], total, f"rows of the {name} stage")
            sides = record.pair() if name == DPO else (record.conversation(),)
            text = "\n".join(dict.fromkeys(turn.content for side in sides for turn in side))
            matches = scan.index.matches(text)
            if stage.drop_overlap and max(matches.values(), default=0) > split.near_duplicate_above:
                counts["dropped_for_overlap"] += 1
                continue
            with tokens.errors_at(record.place):
                rows = encoder.preference(*sides) if name == DPO else encoder.supervised(*sides)
            counts["unusable"] += not rows
            scan.note(matches if rows else {}, f"{record.path.name}, {record.row}", text)
            yield from rows
