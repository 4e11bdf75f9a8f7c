"""Each gate is tripped by the fault that it is there for."""

from dataclasses import replace

import pytest

from eps_dagster.engine.chat import ChatFormat
from eps_dagster.engine.continuous.engine import ContinuousEngine
from eps_dagster.errors import Halted
from tests.support.studies import bank_rows

STRICT = {"on_fail": "halt"}


def rollouts(lab, stage):
    return lab.sql("select count(*) from rollouts where stage = ?", stage)[0][0]


def tamper(monkeypatch, method, change):
    """Have the engine see each reading or request as `change` makes it, once it has loaded."""
    monkeypatch.setattr("eps_dagster.engine.loading._why_unsound", lambda engine, text: None)
    honest = getattr(ContinuousEngine, method)
    monkeypatch.setattr(ContinuousEngine, method, lambda e, asked: honest(e, map(change, asked)))


def test_a_sound_study_passes_its_halting_gates(lab):
    lab.write(slots=["ce", "pe"])
    lab.build(until="f_cells")
    passed = dict(lab.sql("select gate, bool_and(passed) from gates group by gate"))
    for gate in (
        "token_identity",
        "injection",
        "self_patch",
        "degeneracy",
        "patch_landed",
        "pilot",
    ):
        assert passed[gate], gate


def test_token_identity_halts_on_a_mistyped_row_or_drops_its_pairs(lab):
    rows = bank_rows()
    rows[0]["user"] = "Tea? "
    lab.write(rows=rows)
    with pytest.raises(Halted, match=r"token_identity .* bank/voice: 7 of 9 pairs"):
        lab.build()
    assert rollouts(lab, "anchors") == 0

    lab.write(rows=rows, gates={"token_identity": {"min_share": 0.7}})
    lab.build()
    assert rollouts(lab, "grid") == 16 * 3
    assert [v.relaxed for v in lab.verdicts("token_identity")] == [True, True]


def test_injection_halts_when_a_patch_is_not_installed(lab, monkeypatch):
    tamper(monkeypatch, "read", lambda reading: replace(reading, edits=()))
    lab.write()
    with pytest.raises(Halted, match="injection gate failed"):
        lab.build()
    assert lab.verdicts("injection")[0].offenders
    assert rollouts(lab, "anchors") == 0


def test_self_patch_halts_when_capture_and_patch_are_a_layer_apart(lab, monkeypatch):
    def shifted(reading):
        edits = [replace(each, vectors=each.vectors[:, [0, 0, 1, 2]]) for each in reading.edits]
        return replace(reading, edits=tuple(edits))

    tamper(monkeypatch, "read", shifted)
    lab.write()
    with pytest.raises(Halted, match="self_patch gate failed"):
        lab.build()


def test_degeneracy_halts_when_the_slot_is_before_the_varied_text(lab, monkeypatch):
    tamper(monkeypatch, "read", lambda r: replace(r, positions=(0,) * len(r.positions)))
    lab.write()
    with pytest.raises(Halted, match="degeneracy gate failed"):
        lab.build()


def test_a_patch_that_generation_skips_halts_the_grid(lab, monkeypatch):
    tamper(monkeypatch, "generate", lambda request: replace(request, edits=()))
    lab.write()
    with pytest.raises(Halted, match=r"patch_landed .* 9 of 9 rollouts lack their patch"):
        lab.build()
    assert rollouts(lab, "grid") == 9


def test_cap_hits_warn_and_say_how_to_raise_the_cap(lab):
    lab.write()
    lab.build(until="anchors")
    for verdict in lab.verdicts("cap_hit"):
        assert (verdict.passed, verdict.halts) == (False, False)
        assert "Raise sampling.max_new_tokens" in verdict.message


def test_incoherent_anchors_halt_before_the_grid(lab, monkeypatch):
    monkeypatch.setattr(ChatFormat, "decode", lambda chat, ids: "and so on and on " * 9)
    lab.write(gates={"coherence": STRICT})
    with pytest.raises(Halted, match=r"coherence .* 0 of 24 answers .* mechanical audits"):
        lab.build()
    assert rollouts(lab, "grid") == 0


def test_anchors_that_do_not_separate_halt_until_the_gate_is_relaxed(lab):
    rows = [row | {"pattern": f"never {row['value']}"} for row in bank_rows()]
    lab.write(rows=rows, gates={"separation": STRICT})
    with pytest.raises(Halted, match=r"separation .* 0 of 2 cells"):
        lab.build()
    assert rollouts(lab, "grid") == 0

    lab.write(rows=rows)
    counts = lab.build(until="stats")
    assert (counts["anchors"], counts["anchor_gate", "reused"], counts["grid"]) == (0, 1, 54)
    assert lab.sql("select passed, relaxed from gates where gate = 'separation'") == [(False, True)]
    assert lab.sql("select count(f_beh) from f_cells") == [(0,)]


def test_a_path_that_strays_from_transformers_gives_way_to_the_general_one(lab, monkeypatch):
    honest = ContinuousEngine.generate

    def unedited(engine, requests):
        return honest(engine, (replace(each, edits=()) for each in requests))

    monkeypatch.setattr(ContinuousEngine, "generate", unedited)
    lab.write(model={"max_rows": 7})  # its own setting, so that no loaded engine serves

    outcome = lab.eps("run", "tone", "--asset", "grid")

    assert outcome.status == 0
    assert "differs from transformers on the continuous path" in outcome.out + outcome.err
    assert lab.sql("select max(injection_error), count(*) from rollouts where stage = 'grid'") == [
        (0, 54)
    ]
