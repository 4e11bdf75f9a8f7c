"""An invented run in the published layout, with a planted effect.

At context-end, steering achieves 0.8 of a swap, except in `fact_user_name`. Nothing else moves.
"""

import hashlib
import json
import random
from collections import defaultdict
from itertools import product
from statistics import fmean

CELLS = ("persona_prompted", "fact_user_name", "conflict_format_fwd", "conflict_format_rev")
ARMS = {
    "steered": "f_cells.jsonl",
    "shuffled": "null_shuffled_cells.jsonl",
    "crosstype": "null_crosstype_cells.jsonl",
}
NAMES = {"v1": "Ada", "v2": "Boris", "v3": "Chen"}
CYCLE = [("v1", "v2"), ("v2", "v3"), ("v3", "v1")]
CONFLICTS = [("i1d2", "i2d1"), ("i2d3", "i3d2"), ("i3d1", "i1d3")]
SCORES = "raw_completions/judge_raw/scores"
BANK = "analysis_tensors/vc_bank/bank.json"


def write_lines(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    path.write_text(text, encoding="utf-8")


def read_lines(path):
    return [json.loads(line) for line in path.read_bytes().split(b"\n") if line]


class PublishedRun:
    def __init__(self, cells=CELLS, carriers=4, slots=("ce", "pe"), draws=2):
        self.cells, self.slots, self.draws = cells, slots, range(draws)
        self.carriers = [f"n{number + 1}" for number in range(carriers)]
        self.contexts, self.pairs, self.files = {}, {}, defaultdict(list)
        self._random, self._scores = random.Random(0), {}
        for cell, carrier in product(cells, self.carriers):
            for a, b in _value_pairs(cell):
                key = f"{cell}::{a}-{b}::{carrier}"
                names = {"pair_id": key, "cell": cell, "carrier": carrier}
                sides = {"a": self._context(cell, a, carrier), "b": self._context(cell, b, carrier)}
                self.pairs[key] = names | {"value_a": a, "value_b": b} | sides
        keys = list(self.pairs)
        size = len(keys) // len(cells)
        self.donors = {
            "shuffled": {k: keys[i - i % size + _next_value(i) % size] for i, k in enumerate(keys)},
            "crosstype": {k: keys[(i + 2 * size) % len(keys)] for i, k in enumerate(keys)},
        }
        for pair in self.pairs.values():
            self._run_pair(pair)

    def write(self, root, *parts):
        """`parts` are any of `tables`, `raw` and `bank`."""
        for name, rows in self.files.items():
            if ("tables" if name.startswith("f_metrics") else "raw") in parts:
                write_lines(root / name, rows)
        if "bank" in parts:
            values = {value: f"My name is {name}." for value, name in NAMES.items()}
            bank = {"issue": 1, "model_id": "someone/some-model", "contexts": self.contexts}
            bank["cells"] = {cell: {"values": values, "polar": False} for cell in self.cells}
            bank |= {"pairs": list(self.pairs.values()), "donor_assignment": self.donors}
            (root / BANK).parent.mkdir(parents=True, exist_ok=True)
            (root / BANK).write_text(json.dumps(bank))
        return root

    def has_prefix(self, context_id):
        return bool(self.contexts[context_id]["system"] or self.contexts[context_id]["history"])

    def _context(self, cell, value, carrier):
        key = f"{cell.removesuffix('_fwd').removesuffix('_rev')}::{value}::{carrier}"
        system, history = f"Act as {value}.", []
        if cell == "fact_user_name":
            said = {"user": f"My name is {NAMES[value]}.", "assistant": "Fine."}
            system, history = None, [{"role": r, "content": text} for r, text in said.items()]
        elif (cell, value) == ("persona_prompted", "v2"):
            system = None
        names = {"id": key, "cell": cell.replace("_rev", "_fwd"), "value_id": value}
        text = {"system": system, "history": history, "user": f"What of {carrier}?"}
        self.contexts[key] = names | {"carrier": carrier} | text
        return key

    def _run_pair(self, pair):
        names = {k: v for k, v in pair.items() if k not in ("a", "b")}
        floor, ceiling = (self._anchor_delta(pair, pair[side]) for side in "ab")
        counts = {f"n_{side}_rollouts": len(self.draws) for side in ("floor", "ceiling")}
        separation = {"separation": ceiling - floor}
        means = {"delta_floor_mean": floor, "delta_ceiling_mean": ceiling}
        self.files["f_metrics/anchors.jsonl"].append(names | counts | means | separation)
        for slot, arm in product(self.slots, ARMS):
            donor = self.donors.get(arm, {}).get(pair["pair_id"])
            needed = (pair["a"], pair["b"], self.pairs[donor or pair["pair_id"]]["b"])
            if slot == "pe" and not all(map(self.has_prefix, needed)):
                continue
            patched = names | {"slot": slot, "arm": arm, "donor_pair_id": donor, "len_delta": 1}
            delta = fmean(self._patched_delta(pair, patched, draw) for draw in self.draws)
            counts = dict.fromkeys(("n_draws", "n_coherent", "n_scored"), len(self.draws))
            found = {"delta_patched_mean": delta, "f_beh": (delta - floor) / (ceiling - floor)}
            row = patched | counts | found | separation | {"f_act": self._random.random()}
            self.files[f"f_metrics/{ARMS[arm]}"].append(row)

    def _anchor_delta(self, pair, key):
        context, deltas = self.contexts[key], []
        names = {k: context[k] for k in ("cell", "value_id", "carrier")} | {"context_id": key}
        for draw in self.draws:
            row = names | {"draw": draw}
            if (key, draw, "coherence") not in self._scores:
                shard = f"raw_completions/anchors/anchors_{'rest' if draw else 'gate'}_w0.jsonl"
                self.files[shard].append(row | _answer(key, draw))
            for rubric in ("coherence", _rubric(pair, "a"), _rubric(pair, "b")):
                if (key, draw, rubric) not in self._scores:
                    is_met = rubric == "coherence" or rubric.endswith(context["value_id"])
                    self._scores[key, draw, rubric] = self._score("anchors", row, rubric, is_met)
            a, b = (self._scores[key, draw, _rubric(pair, side)] for side in "ab")
            deltas.append((b - a) / 100)
        return fmean(deltas)

    def _patched_delta(self, pair, patched, draw):
        row = patched | {"draw": draw, "context_id": pair["a"]}
        block = "{cell}__{slot}__{arm}".format(**row)
        self.files[f"raw_completions/grid/shard_{block}.jsonl"].append(row | _answer(block, draw))
        is_moved = block.endswith("ce__steered") and pair["cell"] != "fact_user_name"
        self._score("grid", row, "coherence", 1)
        a, b = (
            self._score("grid", row | {"side": side}, _rubric(pair, side), level)
            for side, level in zip("ab", (0.2, 0.8) if is_moved else (1, 0), strict=True)
        )
        if is_moved and not draw and pair["carrier"] == "n1":
            self._stage2(pair, row)
        return (b - a) / 100

    def _stage2(self, pair, row):
        for layer in (1, 2):
            block = "{cell}|{slot}|{arm}".format(**row) + f"|L{layer}|d4"
            edit = {"block_key": block, "layer": layer, "dose": 4}
            shard = f"raw_completions/stage2/stage2_shard_{block.replace('|', '__')}.jsonl"
            self.files[shard].append(row | edit | _answer(block, 0))
            digits = hashlib.sha1(f"s|{block}|{pair['pair_id']}|0|b".encode()).hexdigest()[:12]
            item = {"item_id": f"s{digits}", "side": "b"}
            self._score("stage2", row | item, _rubric(pair, "b"), layer - 1)

    def _score(self, stage, row, rubric, level):
        score = float(round(90 * level) + self._random.randrange(11))
        scored = row | {"rubric_id": rubric, "score": score, "wave": "first"}
        self.files[f"{SCORES}/{rubric}.{stage}.scores.jsonl"].append(scored)
        return score


def _next_value(index):
    """The next value-pair, at the next carrier."""
    return index - index % 3 + (index + 1) % 3 + 3


def _value_pairs(cell):
    if not cell.startswith("conflict"):
        return CYCLE
    return [pair[::-1] for pair in CONFLICTS] if cell.endswith("_rev") else CONFLICTS


def _rubric(pair, side):
    return f"f{pair['a'].partition('::')[0]}-{pair[f'value_{side}']}"


def _answer(name, draw):
    text = f"Answer {draw} to {name}.\u2028More."  # a line break to `splitlines`, but not to JSON
    return {
        "text": text,
        "n_completion_tokens": 9,
        "cap_hit": False,
        "temperature": 1.0,
        "seed": 42,
    }
