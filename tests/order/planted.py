"""Write an order study on a model whose logit is an option's merit plus its position's bias."""

import re
from contextlib import contextmanager
from unittest import mock

import numpy as np
import yaml

from eps_dagster.engine.labels import LabelReadout
from tests.support.studies import tiny_tokenizer, write_csv

BIAS = np.array([2.0, 0.0, -1.0, 0.5, 0.0])
MERITS = {"sure": 9.0, "faint": 0.4}  # of the right option, by regime; any other has none


def questions(sure=12, faint=8):
    """Every right answer is in A. The faint ones have soft labels, and every fourth 3 options."""
    return [
        {"id": f"{regime}{at}", "regime": regime, "question": f"Q{regime}{at}?", "answer": "A"}
        | {"A": regime, "B": "b", "C": "c", "D": "d" if at % 4 else ""}
        | {"soft_labels": ("4;3;2;1" if at % 4 else "5;3;2") if regime == "faint" else ""}
        for regime, count in (("sure", sure), ("faint", faint))
        for at in range(count)
    ]


def write_order(lab, name="order", rows=None, **settings):
    folder = lab.workspace.studies_folder
    folder.mkdir(exist_ok=True)
    write_csv(folder / f"{name}.csv", rows or questions())
    study = {
        "kind": "order",
        "name": name,
        "model": {"id": str(lab.model), "dtype": "float32"},
        "questions": f"{name}.csv",
        "shards": 2,
        "prompt": {"instruction": None},
        "timing": {"items": 2},
        "stats": {"bootstrap_draws": 200},
    }
    (folder / f"{name}.yaml").write_text(yaml.safe_dump(study | settings))


@contextmanager
def planted(bias=BIAS, mass=0.9):
    """Yield the list of the prompts that are read."""
    tokenizer, asked = tiny_tokenizer(), []

    def read_labels(engine, choices):
        for index, choice in reversed(list(enumerate(choices))):
            asked.append(text := tokenizer.decode(list(choice.token_ids)))
            options = re.findall(r"^\([A-Z]\) (\w*)", text, re.MULTILINE)
            logits = np.array([MERITS.get(option, 0) for option in options]) + bias[: len(options)]
            yield index, LabelReadout(logits - np.logaddexp.reduce(logits) + np.log(mass))

    with mock.patch("eps_dagster.kinds.order.reading.read_labels", read_labels):
        yield asked


def rows_of(lab, query):
    with lab.workspace.connect(only_for=query) as connection:
        return connection.sql(query).to_arrow_table().to_pylist()
