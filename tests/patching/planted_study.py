"""The published design with made-up answers, whose true effects are known.

What a model and a judge would have stored is written to a folder, and the real steps run on it.
"""

import shutil
import zlib
from dataclasses import replace
from functools import cached_property
from types import SimpleNamespace

import numpy as np
import pyarrow as pa

from eps_dagster.assets import patching
from eps_dagster.core.job import Job
from eps_dagster.core.progress import Progress
from eps_dagster.core.warehouse import Warehouse
from eps_dagster.core.workspace import load_study, presets
from eps_dagster.inference.rollouts import ROLLOUTS
from eps_dagster.inference.scoring import SCORES
from eps_dagster.inputs.models import Unpinned
from eps_dagster.kinds.patching.bank.donors import DonorPool
from eps_dagster.kinds.patching.settings import DonorSettings
from eps_dagster.kinds.patching.steps import bank, vc_bank
from eps_dagster.reporting.plotting import house_style
from eps_dagster.store.objects import put_object
from eps_dagster.store.shard import Shard
from eps_dagster.store.store import Store

# Steered F at context-end, at level 1. Every other F is 0.
EFFECTS = {
    "instr_format": 0.8,
    "demo_format": 0.3,
    "instr_language": 0.9,
    "language_implied": 0.7,
    "persona_prompted": 0.35,
    "verbosity": 0.45,
    "conflict_format_fwd": 0.6,
    "conflict_format_rev": 0.6,
}
RECENCY_SLOPE = -0.15  # as a share of the base's effect. Load has none.
OBEYS_EXAMPLES = "conflict_format_fwd"  # its anchors, which the reverse cell shares
UNSEPARATED = "persona_role_header"  # its anchors are alike, and it has no prefix
LONG_WINDED = "verbosity"  # of its five draws one passes the base cap, and one the raised cap too
DISRUPTED = "filler_swap"  # of its five steered draws at context-end, one is a loop
LEAKY = "fact_user_name"  # its shuffled null has an F of 0.5 with its first value as donor
SOUND, LOOP = "A plain answer of some words.", "round and round we go " * 9

_PRESET = presets()["qwen35-9b"]
_SCHEMAS = {**bank.TABLES, **vc_bank.TABLES, "rollouts": ROLLOUTS, "scores": SCORES}


class PlantedStudy:
    def __init__(
        self, folder, cells=None, *, layers=8, width=16, estimators="published", **changes
    ):
        """`cells` names those to keep. `changes` are merged into blocks of the study file."""
        self.folder, self.shape, self._shards = folder, (layers, width), {}
        whole = load_study(_PRESET).design
        seeds = DonorSettings(shuffled_seed=0, crosstype_seed=0)
        self._donors = DonorPool(whole.cells.values(), seeds)
        blocks = {k: getattr(whole.settings, k).model_copy(update=v) for k, v in changes.items()}
        kept = {key: cell for key, cell in whole.cells.items() if key in (cells or whole.cells)}
        settings = whole.settings.model_copy(update=blocks | {"estimators": estimators})
        self.design = replace(whole, settings=settings, cells=kept)
        for cell in kept.values():
            self._rng = np.random.default_rng(zlib.crc32(cell.name.encode()))
            self._write_bank(cell)
            if cell.owner == cell.key:
                self._write_anchors(cell)
            for key in self.design.blocks_of(cell.key):
                self._write_block(self.design.blocks[key])

    @cached_property
    def steps(self):
        return patching.KIND.steps(self.design, self.design.settings.gates)

    def __getstate__(self):
        """The benchmark sends a study to other processes, and these two hold lambdas."""
        return {name: it for name, it in vars(self).items() if name not in ("steps", "_donors")}

    def run(self, *assets, partitions=None):
        services = SimpleNamespace(
            warehouse=Warehouse(), progress=Progress(), free_device=lambda: None
        )
        for step in map(self.steps.__getitem__, assets):
            jobs = [self.job(step, key) for key in partitions or step.partitions()]
            for job, output in step.build_all(jobs, services):
                files = {name: [] for name in step.tables} | dict(output.files)
                self._put(step.name, job.partition, files, step.tables)

    def save_figures(self, folder):
        names = self.figures()
        self.run("figures", partitions=names)
        folder.mkdir(parents=True, exist_ok=True)
        for name in names:
            shutil.copy(self.shard("figures", name).path("figure.png"), folder / f"{name}.png")

    def job(self, step, partition):
        """Like any job, it opens only what the step has declared."""
        inputs = [
            (SimpleNamespace(asset=read.asset, partition=key, files=shard.files), read.files)
            for read in step.reads(partition)
            for key in read.partitions
            if (shard := self._shards.get((read.asset, key)))
        ]
        job = Job(SimpleNamespace(root=self.folder), partition, inputs)
        return replace(
            job, settings=step.settings(partition, Unpinned(Store(self.folder), "", None))
        )

    def figures(self):
        """Name those whose inputs a planted study has."""
        names = self.steps["figures"].partitions()
        return [name for name in names if not name.startswith(("stage2_", "map_"))]

    def draw(self, name):
        with house_style():
            return self.steps["figures"].draw(self.job(self.steps["figures"], name))

    def shard(self, asset, partition):
        return self._shards[asset, partition]

    def rows(self, asset, name, **wanted):
        shards = (shard for (owner, _), shard in self._shards.items() if owner == asset)
        rows = (row for shard in shards for row in shard.rows(name))
        return [row for row in rows if all(row[key] == value for key, value in wanted.items())]

    def _put(self, asset, partition, files, schemas=_SCHEMAS):
        stored = {}
        for name, payload in files.items():
            if isinstance(payload, list):
                payload = pa.Table.from_pylist(payload, schemas[name])
            elif name in schemas:
                payload = payload.select(schemas[name].names).cast(schemas[name])
            stored[name] = put_object(self.folder, name, payload)
        self._shards[asset, partition] = Shard(self.folder, stored)

    def _write_bank(self, cell):
        def pair_row(pair):
            names = {"pair_id": pair.id, "cell": cell.name, "carrier": pair.carrier}
            sides = {"context_a": pair.a.id, "context_b": pair.b.id, "is_intact": True}
            values = {"value_a": pair.a.value, "value_b": pair.b.value}
            return names | sides | values | {"len_delta": len_delta(cell, pair)}

        def donor_rows(pair):
            donors = {
                "shuffled": self._donors.shuffled(pair, cell).context,
                "crosstype": self._donors.crosstype(pair, cell).context,
            }
            return [
                {"cell": cell.name, "pair_id": pair.id, "slot": slot, "arm": arm}
                | {"donor_cell": donor.cell, "donor_value": donor.value}
                for slot in ("ce", "pe")
                for arm, donor in donors.items()
            ]

        own = cell.contexts if cell.owner == cell.key else ()
        scored = () if cell.settings.control else cell.pairs
        types = ["linear_attention"] * 3 + ["full_attention"]
        files = {
            "contexts": [{"context_id": each.id, "value": each.value} for each in own],
            "pairs": [pair_row(pair) for pair in cell.pairs],
            "donors": [row for pair in cell.pairs for row in donor_rows(pair)],
            "pair_rubrics": [
                {"pair_id": p.id, "rubric_a": p.a.value, "rubric_b": p.b.value} for p in scored
            ],
            "cell": [{"cell": cell.name, "locus": cell.settings.locus}],
            "model": [{"layer_types": types * (self.shape[0] // 4)}],
        }
        self._put("bank", cell.key, files)

    def _write_anchors(self, cell):
        """Also the states at the slots. At prefix-end they do not depend on the carrier."""
        values = list(dict.fromkeys(context.value for context in cell.contexts))
        depth = np.linspace(0, 1, self.shape[0], dtype=np.float32)[:, None]
        slots, states, answers = [], [], []
        for context in cell.contexts:
            direction = _direction(context.value, self.shape)
            places = {"ce": context.id, "pe": context.value}
            for slot in ["ce"] if cell.name == UNSEPARATED else places:
                slots.append({"context_id": context.id, "slot": slot, "state_key": places[slot]})
                noise = self._rng.standard_normal(self.shape, np.float32) * (slot == "ce")
                states.append(direction * (depth if slot == "ce" else 1) + noise)
            is_inverted = cell.name == OBEYS_EXAMPLES
            leanings = {v: float((v == context.value) != is_inverted) for v in values}
            names = {"stage": "anchors", "context_id": context.id}
            answers += [
                (names | {"draw": draw}, leanings, direction)
                for draw in range(self.design.draws.anchors)
            ]
        self._put("vc_bank", cell.key, {"slots": slots, "states": np.stack(states)})
        self._write_answers(cell, cell.key, ("anchors", "anchor_scores"), answers)

    def _write_block(self, block):
        cell, slot, arm = block.cell, block.slot.name, block.arm.name
        answers = []
        for pair in () if (cell.name, slot) == (UNSEPARATED, "pe") else cell.pairs:
            effect = true_effect(cell) if (slot, arm) == ("ce", "steered") else 0.0
            if (cell.name, arm) == (LEAKY, "shuffled"):
                donor = self._donors.shuffled(pair, cell).context
                effect = 0.5 * (donor.value == cell.contexts[0].value)
            effect += self._rng.normal(0, 0.05)
            towards_b = 1 - effect if cell.owner == OBEYS_EXAMPLES else effect
            leanings = {pair.a.value: 1 - towards_b, pair.b.value: towards_b}
            a, b = (_direction(value, self.shape) for value in pair.values)
            # The answer's states follow the patch only in the upper half of the stack.
            state = a + effect * (b - a) * (np.arange(len(a)) >= len(a) // 2)[:, None]
            names = {"stage": "grid", "slot": slot, "arm": arm, "pair_id": pair.id}
            answers += [
                (names | {"context_id": pair.a.id, "draw": draw}, leanings, state)
                for draw in range(self.design.draws.grid)
            ]
        self._write_answers(cell, block.key, ("grid", "judge_scores"), answers)

    def _write_answers(self, cell, partition, assets, answers):
        rollouts, scores = [], []
        states = np.empty((len(answers), *self.shape), np.float16)
        for index, (names, leanings, state) in enumerate(answers):
            row = names | {"cell": cell.name, "rollout_id": f"{partition}|{index}"}
            place = (cell.name, row.get("slot"), row.get("arm"), row["draw"])
            is_loop = place == (DISRUPTED, "ce", "steered", 0)
            length = (4096, 3000, 50, 50, 50)[row["draw"] % 5] if cell.name == LONG_WINDED else 50
            form = {"n_tokens": length, "cap_hit": length == 4096}
            rollouts.append(row | form | {"text": LOOP if is_loop else SOUND})
            scores.append(row | {"rubric_kind": "coherence", "score": 10 if is_loop else 90})
            for value, leaning in {} if cell.settings.control else leanings.items():
                score = 50 + 70 * (leaning - 0.5) * (cell.name != UNSEPARATED)
                found = {"rubric_id": value, "score": score + self._rng.normal(0, 5)}
                scores.append(row | found | {"rubric_kind": "value"})
            states[index] = state + (self._rng.random(self.shape, np.float32) - 0.5)
        files = {"rollouts": rollouts, **({"answer_states": states} if answers else {})}
        self._put(assets[0], partition, files)
        self._put(assets[1], partition, {"scores": scores})


def len_delta(cell, pair):
    """In a cell with an effect only the first value-pair is matched in length, and just so."""
    index = cell.value_pairs.index(pair.values)
    return (2, 3, -5)[index] if true_effect(cell) else (0, 1, -1)[index]


def true_effect(cell):
    if cell.settings.level is None:
        return EFFECTS.get(cell.name, 0.0)
    slope = RECENCY_SLOPE if cell.name.startswith("recency") else 0.0
    return EFFECTS.get(cell.settings.base, 0.0) * (1 + slope * (cell.settings.level - 1))


def _direction(value, shape):
    return np.random.default_rng(zlib.crc32(value.encode())).standard_normal(shape, np.float32)
