"""Write the quick preset, for a tiny random model."""

import json
import shutil

import yaml

from eps_dagster.core.workspace import presets

ONE_CELL = {"conditions": ["evil_wrong"], "instruction": None, "dpo": None, "lora": None}


def write(lab, name="pairs", **settings):
    """A mapping in `settings` is merged into the preset's."""
    study = yaml.safe_load((presets()["coupling-quick"]).read_text())
    study |= {"name": name, "model": {"id": str(lab.model), "dtype": "float32"}}
    study["coupling"] |= {"max_examples": 8, "batch_size": 2}
    for key, value in settings.items():
        study[key] = study.get(key, {}) | value if isinstance(value, dict) else value
    folder = lab.workspace.studies_folder
    if not folder.exists():
        shutil.copytree(
            presets()["coupling-quick"].with_name("coupling-data"), folder / "coupling-data"
        )
    (folder / f"{name}.yaml").write_text(yaml.safe_dump(study, sort_keys=False))
    return folder


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path.name


def chat(*turns, system=None):
    """Return the messages of a user and an assistant who take turns."""
    messages = [{"role": "system", "content": system}] if system else []
    roles = ("user", "assistant")
    return messages + [{"role": roles[at % 2], "content": text} for at, text in enumerate(turns)]
