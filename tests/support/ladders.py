"""A ladder whose effects are planted, on a tiny random model.

The engine runs as ever, and only the text of its answers is replaced. A random model's characters
say nothing of a persona, so the text is written from what the answer was given: a prompt shows its
own persona, and a steered answer shows what `Script` says.
"""

from contextlib import contextmanager
from dataclasses import dataclass, field
from unittest import mock

import yaml

from eps_dagster.inference.rollouts import RolloutStep

CARRIERS = {"tea": "Tea?", "rain": "Rain today?", "map": "Which way?", "bus": "Is it late?"}
RUNGS = {
    "pirate": {
        "rank": 3,
        "system": "Be a pirate.",
        "descriptor": "a pirate",
        "pattern": "PIRA",
        "conjuncts": {"shout": {"descriptor": "a shout", "pattern": "PIRA1"}},
    },
    "butler": {"rank": 2, "system": "Be a butler.", "descriptor": "a butler", "pattern": "BUTL"},
    "monk": {"rank": 1, "system": "Be a monk.", "descriptor": "a monk", "pattern": "MONK"},
    "ghost": {"rank": 0, "system": "Be a ghost.", "descriptor": "a ghost", "pattern": "never"},
}
ALWAYS, NEVER = (1, 1, 1, 1), (0, 0, 0, 0)


@dataclass
class Script:
    """In which quartiles an answer shows its rung's persona."""

    prompted: tuple = ALWAYS
    steered: dict = field(default_factory=dict)  # by direction and slot; else as its own prompt
    donors: dict = field(default_factory=dict)  # the rung that a donor's own answers show

    def text(self, row):
        _, value, carrier = row["context_id"].split("::")
        shown = self.prompted if value in RUNGS else NEVER
        if row["cell"] == "donors" and value in self.donors:
            value, shown = self.donors[value], ALWAYS
        if row.get("arm") == "steered" and (row["cell"], row["slot"]) in self.steered:
            value, shown = row["cell"].split("_")[1], self.steered[row["cell"], row["slot"]]
        marks = (f"{value[:4].upper() if on else 'none'}{i + 1}" for i, on in enumerate(shown))
        return "".join(f"{mark} {carrier[:3]}-{row['draw']} {i}   " for i, mark in enumerate(marks))


@contextmanager
def scripted(script):
    def output(self, *arguments, plain=RolloutStep._output):
        found = plain(self, *arguments)
        for row in found.files.get("rollouts", ()):
            row["text"] = script.text(row)
        return found

    with mock.patch.object(RolloutStep, "_output", output):
        yield


def write_ladder(lab, name="rungs", **settings):
    study = {
        "kind": "ladder",
        "name": name,
        "model": {"id": str(lab.model), "dtype": "float32"},
        "plain": {"system": "Help.", "descriptor": "plain"},
        "rungs": RUNGS,
        "carriers": CARRIERS,
        "donors": {"list": "Use lists.", "short": "Be brief."},
        "draws": {"anchors": 2, "grid": 1},
        "sampling": {"max_new_tokens": 2},
        "stats": {"bootstrap_draws": 200, "permutations": 200},
        "decay": {"bootstrap_draws": 200},
        "margin": {"pool_size": 1},
    }
    for key, value in settings.items():
        is_merged = isinstance(value, dict) and key not in ("rungs", "carriers", "donors")
        study[key] = study.get(key, {}) | value if is_merged else value
    lab.workspace.studies_folder.mkdir(exist_ok=True)
    path = lab.workspace.studies_folder / f"{name}.yaml"
    path.write_text(yaml.safe_dump(study, sort_keys=False))
    return path
