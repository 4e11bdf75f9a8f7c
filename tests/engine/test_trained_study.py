"""The benchmark with known answers runs, and each of its checks can fail."""

import json
import sys
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import pytest


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return import_module("trained_study")


@pytest.mark.slow
def test_the_paths_agree_and_too_small_a_study_fails(script, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["trained_study.py", str(tmp_path / "new"), "--smoke"])

    with pytest.raises(SystemExit, match="1"):
        script.main()

    result = json.loads(capsys.readouterr().out.splitlines()[-1])
    own = "fast" if script.torch.cuda.is_available() else "continuous"
    assert result["generated"] == {own: 264, "general": 264}
    assert result["same_answers"] > 0.9
    assert sum("untestable" in failure for failure in result["failures"]) == 2 * 8
    assert not any("paths differ" in failure for failure in result["failures"])


def test_each_way_to_miss_the_design_is_named(script):
    units = [(cell, slot) for cell in script.CELLS for slot in script.SLOTS]
    keys = [(*unit, arm) for unit in units for arm in script.ARMS]
    verdicts = {unit: script.expected_verdicts(*unit) for unit in units}
    f = {key: (script.expected_f(*key), 0.01) for key in keys}
    general = script.Run(["general"], 1, {}, verdicts, f)

    def failures(**changes):
        fast = replace(general, **{"paths": ["fast"], **changes})
        return script.failures({"fast": fast, "general": general})

    assert failures() == []
    assert failures(paths=[]) == ["fast: the answers were generated on []"]
    assert failures(verdicts=verdicts | {("city", "ce"): verdicts["name", "ce"]}) == [
        "fast: the verdicts of city ce are ('positive', 'stored-and-used')"
    ]
    differ = "the paths differ in F of pet pe steered"
    assert failures(f=f | {("pet", "pe", "steered"): (0.94, 0.01)}) == [differ]
    assert failures(f=f | {("pet", "pe", "steered"): (0.5, 0.01)}) == [
        "fast: F of pet pe steered is 0.50",
        differ,
    ]
