"""Dagster's private API is used in one module."""

import os
import re
from pathlib import Path

import pytest

import eps_dagster

PACKAGE = Path(eps_dagster.__file__).parent
USES = {
    "a private module or name": r"\b(dagster\w*|dg)(\.\w+)*(\.| import )_(?!_)",
    "a private attribute": r"(instance|storage|launcher|context|\brun)\._(?!_)",
    "a patched method": r"method-assign|(instance|storage|launcher)\.\w+ = ",
    "a provenance tag": r"dagster/(code_version|data_version|input_)",
}


def sources():
    for folder, _, names in os.walk(PACKAGE, followlinks=True):
        yield from (Path(folder, name) for name in names if name.endswith(".py"))


@pytest.mark.parametrize("use", USES)
def test_only_one_module_has(use):
    users = [path for path in sources() if re.search(USES[use], path.read_text(encoding="utf-8"))]
    assert users == [PACKAGE / "resources" / "dagster_internals.py"]
