"""Random edits to a finished patching study, and what `eps plan` makes of them.

editor = Editor(lab, seed=0)
for _ in range(10):
    done = editor.edit()          # says what it did, for a failure's message
    left = left_to_do(lab)        # by asset; None if the study file is broken or gone
"""

import json
import random
from contextlib import suppress

import yaml

from eps_dagster.errors import Halted, InputError

SETTINGS = [
    (("sampling", "seed"), 7),
    (("draws", "grid"), 2),
    (("stats", "min_pairs"), 4),
    (("probe", "epochs"), 21),
    (("description",), "This changes no result."),
]
THRESHOLDS = [
    (("gates", "patch_landed", "max_error"), 0.005),
    (("gates", "cap_hit", "max_share"), 0.01),
    (("gates", "separation", "on_fail"), "halt"),
    (("gates", "cap_hit", "on_fail"), "halt"),  # a random model never stops by itself
]


def left_to_do(lab, name="tone"):
    outcome = lab.eps("plan", name, "--json")
    if outcome.status:
        return None
    assets = json.loads(outcome.out)["assets"]
    left = {each["asset"]: each["partitions"] - each["states"].get("done", 0) for each in assets}
    return {asset: count for asset, count in left.items() if count}


class Editor:
    """Of a study that `Lab.write` wrote. Each method makes one edit, and says what it was."""

    def __init__(self, lab, seed, name="tone", *, breaks_files=True):
        self.lab, self.name, self.rng = lab, name, random.Random(seed)
        self.file = lab.workspace.studies_folder / f"{name}.yaml"
        self.bank = self.file.with_suffix(".csv")
        self._earlier = []  # each edited file, with what it held
        self._edits = [self.edit_bank, self.edit_setting, self.edit_threshold, self.delete_shard]
        self._edits += [self.undo, self.undo, self.build_part, self.build_all]
        self._edits += [self.break_file, self.delete_file] if breaks_files else []
        self._due = []

    def edit(self):
        """Each kind comes once before any comes again. A broken file is put right at once."""
        try:
            self.lab.study(self.name)
        except InputError:
            return self.undo()
        self._due = self._due or self.rng.sample(self._edits, len(self._edits))
        return self._due.pop()()

    def edit_bank(self):
        word = self.rng.choice(["Tea", "Rain", "Which"])
        self._write(self.bank, self.bank.read_bytes().replace(word.encode(), f"So {word}".encode()))
        return f"edit the carrier {word}"

    def edit_setting(self):
        return self.set(*self.rng.choice(SETTINGS))

    def edit_threshold(self):
        return self.set(*self.rng.choice(THRESHOLDS))

    def set(self, keys, value):
        place = study = yaml.safe_load(self.file.read_bytes())
        for key in keys[:-1]:
            place = place.setdefault(key, {})
        place[keys[-1]] = value
        self._write(self.file, yaml.safe_dump(study, sort_keys=False).encode())
        return f"set {'.'.join(keys)} to {value}"

    def delete_shard(self):
        store = self.lab.store
        manifests = [m for m in store.all_current(self.name) if m.files and store.is_intact(m)]
        manifest = self.rng.choice(manifests)
        name = self.rng.choice(sorted(manifest.files))
        self._write(store.shard(manifest).path(name), None)
        return f"delete {name} of {manifest.asset}/{manifest.partition}"

    def break_file(self):
        self._write(self.file, self.file.read_bytes() + self.rng.choice([b"drawz: 3\n", b"[\n"]))
        return "break the study file"

    def delete_file(self):
        self._write(path := self.rng.choice([self.file, self.bank]), None)
        return f"delete {path.name}"

    def undo(self):
        if not self._earlier:
            return "nothing"
        path, content = self._earlier.pop()
        path.write_bytes(content)
        return f"undo the last edit of {path.name}"

    def build_part(self):
        return self.build(self.rng.choice(list(self.lab.study(self.name).steps)[:-1]))

    def build_all(self):
        return self.build(None)

    def build(self, until):
        with suppress(Halted):
            self.lab.build(self.name, until=until)
            return f"build until {until or 'the end'}"
        return "build until a gate halts"

    def _write(self, path, content):
        self._earlier.append((path, path.read_bytes()))
        if content is None:
            path.unlink()
        else:
            path.write_bytes(content)
