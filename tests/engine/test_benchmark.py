"""The benchmark runs, and counts the tokens that its workload asks for."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.tiny_models import tiny_model

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "engine.py"


@pytest.mark.slow
def test_the_last_line_is_json_with_the_speed_and_the_ratios(tmp_path):
    tiny_model("llama").save_pretrained(tmp_path)
    options = ["--preset", "cpu", "--model", tmp_path, "--prompts", "16", "--cap", "1"]

    output = subprocess.check_output([sys.executable, SCRIPT, *options], text=True)

    result = json.loads(output.splitlines()[-1])
    assert result["rollouts"] == result["tokens"] == 16 * 5
    assert result["tokens_per_s"] == pytest.approx(result["tokens"] / result["seconds"])
    assert 0 < result["ratio_vs_best_batch"] <= result["ratio_vs_batch16"]
