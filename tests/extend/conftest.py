import sys
import tomllib
from pathlib import Path

import pytest
import yaml

from eps_dagster.core.registry import GROUP, registry

EXAMPLE = Path(__file__).parents[2] / "examples" / "system-prompts"


@pytest.fixture
def install(tmp_path_factory, monkeypatch):
    """Put files and entry points where `importlib.metadata` finds them, as pip would."""
    site, before = tmp_path_factory.mktemp("site-packages"), set(sys.modules)

    def install(entry_points, files=()):
        lines = "".join(f"{name} = {target}\n" for name, target in entry_points.items())
        written = {
            "theirs-1.dist-info/METADATA": "Name: theirs\nVersion: 1\n",
            "theirs-1.dist-info/entry_points.txt": f"[{GROUP}]\n{lines}",
            **dict(files),
        }
        for name, text in written.items():
            (site / name).parent.mkdir(parents=True, exist_ok=True)
            (site / name).write_text(text)
        monkeypatch.syspath_prepend(site)
        registry.cache_clear()

    yield install
    registry.cache_clear()
    for name in {name for name in sys.modules if name.startswith("theirs")} - before:
        del sys.modules[name]


@pytest.fixture
def trait(lab, install, monkeypatch):
    """Install the example, and return a function that writes its study `trait`."""
    project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]
    monkeypatch.syspath_prepend(EXAMPLE)
    install(project["entry-points"][GROUP])

    def write(**changes):
        study = {
            "kind": "system-prompts",
            "name": "trait",
            "model": {"id": str(lab.model), "dtype": "float32"},
            "prompts": {"none": None, "calm": "Be calm."},
            "questions": ["Tea?", "Rain today?", "Which way now?"],
            "trait": "an answer that begins with a small letter",
            "pattern": "^(?-i:[a-z])",
            "sampling": {"max_new_tokens": 6},
        }
        lab.workspace.studies_folder.mkdir(exist_ok=True)
        path = lab.workspace.studies_folder / "trait.yaml"
        path.write_text(yaml.safe_dump(study | changes, sort_keys=False))

    return write
