"""Build the `order_scores` asset."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from statistics import fmean
from typing import Any

import numpy as np

from eps_dagster.engine.labels import win_shares
from eps_dagster.extend import Finding, Job, Output, Pins, Row, Services, Shard
from eps_dagster.kinds.order import formulas
from eps_dagster.kinds.order.design import CONTENT_FREE, OrderStep
from eps_dagster.kinds.order.estimates import Estimator
from eps_dagster.kinds.order.formulas import Probabilities
from eps_dagster.kinds.order.items import pride_items
from eps_dagster.kinds.order.methods import NULL_PRIOR, PRIDE, decisions, predictions, stacked
from eps_dagster.kinds.order.prompts import FORWARD, REVERSED
from eps_dagster.kinds.order.settings import LabelMassGate, VariedAnswersGate
from eps_dagster.kinds.order.tables import SQL


class OrderScores(OrderStep):
    """Compute the position priors, each method's answer to each item, and each rule's decision."""

    version = 2
    tables = SQL.schemas("order_scores")

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        return self.options.model_dump(
            include={"null_prior", "pride", "escalation", "seed", "stats"}
        )

    def build(self, job: Job, services: Services) -> Output:
        items, null = job.rows("order_items", "items"), self.options.null_prior
        readouts: dict[str, dict[str, Probabilities]] = defaultdict(dict)
        measured = {}
        for row in job.rows("order_readouts", "readouts"):
            if row["ordering"] == CONTENT_FREE:
                measured[len(row["probabilities"])] = np.array(row["probabilities"])
            else:
                readouts[row["item_id"]][row["ordering"]] = np.array(row["probabilities"])
        nulls = {count: formulas.smoothed(p, null.uniform_weight) for count, p in measured.items()}

        chosen = pride_items(items, self.options.pride.share, self.options.seed)
        samples = defaultdict(list)
        for item in (item for item in items if item["item_id"] in chosen):
            cycle = stacked(item, readouts[item["item_id"]])
            samples[item["n_options"]].append(formulas.position_prior(cycle))
        prides = {count: np.mean(each, axis=0) for count, each in samples.items()}

        tables: dict[str, list[Row]] = {name: [] for name in self.tables}
        estimator = Estimator(self.options.stats)
        for count in sorted(nulls):
            unsmoothed = [{"unsmoothed": p, "n_items": 0} for p in measured[count].tolist()]
            tables["priors"] += _prior_rows(NULL_PRIOR, nulls[count], unsmoothed)
            by_position = zip(*samples[count], strict=True)
            sampled = [{"n_items": len(p)} | estimator.mean("prior", p) for p in by_position]
            tables["priors"] += _prior_rows(PRIDE, prides[count], sampled)
        for item in items:
            name, count = item["item_id"], item["n_options"]
            pride = None if name in chosen else prides[count]
            rows = predictions(item, readouts[name], nulls[count], null.alpha, pride)
            tables["predictions"] += rows
            by_method = {row["method"]: row for row in rows}
            tables["decisions"] += decisions(by_method, self.options.escalation)
        return Output(tables)


def _prior_rows(method: str, prior: Probabilities, further: Sequence[Row]) -> Iterator[Row]:
    whole = {"method": method, "n_options": len(prior), "entropy": formulas.entropy(prior)}
    for position, (p, own) in enumerate(zip(prior.tolist(), further, strict=True)):
        yield whole | own | {"position": position, "prior": p, "bias_ratio": p * len(prior)}


def labels_are_likely(shard: Shard, job: Job, settings: LabelMassGate) -> Finding:
    """The model means to answer with a label, in a single slot and in each slot of the mirror. If
    it does not, the labels' probabilities are those of something that it would not say."""
    masses = defaultdict(list)
    for row in job.rows("order_readouts", "readouts", ["ordering", "mass"]):
        if (ordering := row["ordering"]) != CONTENT_FREE:
            masses[ordering if ordering in (FORWARD, REVERSED) else "single"].append(row["mass"])
    means: list[Row] = [{"slot": slot, "mass": fmean(each)} for slot, each in masses.items()]
    low = [row for row in means if row["mass"] < settings.min_mass]
    worst = min(means, key=lambda row: row["mass"])
    message = f"the labels have {worst['mass']:.0%} of the probability in the {worst['slot']} slot"
    return Finding(not low, message + (". Try another `prompt.answer`." if low else ""), low)


def answers_vary(shard: Shard, job: Job, settings: VariedAnswersGate) -> Finding:
    """No one label wins nearly every pass. A model that always gives the same one flips on every
    item, whatever the items are."""
    rows = job.rows("order_readouts", "readouts", ["ordering", "logprobs"])
    passes = [win_shares(np.exp(row["logprobs"])) for row in rows if "shift" in row["ordering"]]
    wins = [sum(shares) for shares in zip_longest(*passes, fillvalue=0)]
    message = f"label number {np.argmax(wins) + 1} wins {max(wins):.0f} of {len(passes)} passes"
    return Finding(bool(max(wins) / len(passes) <= settings.max_share), message)
