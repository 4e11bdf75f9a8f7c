"""Every asset, for all 39 cells, on a tiny Qwen3 with planted effects."""

import json
import re

import pytest
import yaml
from transformers import AutoTokenizer

from eps_dagster.core.build_status import all_nodes
from eps_dagster.core.workspace import presets
from tests.dashboard.crawling import served_faults
from tests.support.studies import ANALYSES
from tests.support.tiny_models import planted_model


@pytest.mark.slow
def test_every_asset_materialises_for_all_39_cells(lab):
    """Answers are one greedy token, which a context-end patch sets. Each context's pattern is then
    its own answer, so steering at context-end has an F of 1 wherever two answers differ."""
    tokenizer = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    tokenizer.save_pretrained(lab.root / "weights")
    # On a CPU a recurrent block takes these long contexts a token at a time.
    model = planted_model(len(tokenizer), "qwen3", num_hidden_layers=2)
    model.save_pretrained(lab.root / "weights")

    cells = yaml.safe_load((presets()["full-small"]).read_text())["cells"]
    contexts = {
        c.id: c for cell in lab.study("full-small").design.cells.values() for c in cell.contexts
    }

    def write(answers):
        rows = [
            {"cell": c.cell, "value": c.value, "carrier": c.carrier}
            | vars(c.conversation)
            | {"history": json.dumps([vars(message) for message in c.conversation.history])}
            | {"pattern": f"^{re.escape(answers.get(key, ''))}$|never {c.value}"}
            for key, c in contexts.items()
        ]
        lab.write(
            rows=rows,
            model={"id": str(lab.root / "weights")},
            cells={name: cell | {"judge": None} for name, cell in cells.items()},
            slots=["ce", "pe"],
            sampling={"temperature": 0, "max_new_tokens": 1},
            measures={"read_depth": 0},
            samples={"spot_checks": 1},
            gates={"degeneracy": {"on_fail": "warn"}},
            stats={"bootstrap_draws": 200, "min_pairs": 6},
            **{name: {"enabled": True} for name in ANALYSES},
            margin={"enabled": True, "pool_size": 1},
        )

    write({})
    lab.build(until="anchors")
    write(dict(lab.sql("select context_id, text from rollouts")))
    lab.build(until=None)

    assert len(lab.store.all_current("tone")) == len(all_nodes(lab.study()))
    found = dict(lab.sql("select slot, median(steered_mean) from units group by slot"))
    assert found["ce"] == 1 > found["pe"]
    assert lab.sql("select count(distinct cell) from units") == [(38,)]
    for table in ("stage2_profile", "margin_units", "level_slopes", "conflict_balance"):
        assert lab.sql(f"select count(*) from {table}")[0][0] > 0, table
    assert served_faults(lab.workspace, "tone", only_figures=True) == []
