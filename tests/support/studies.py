"""Small studies on a tiny random model, in a workspace of their own.

def test_something(lab):          # the fixture is in tests/conftest.py
    lab.write(draws={"anchors": 4})
    lab.build()                   # without Dagster; `lab.eps("run", "tone")` goes through it
    assert lab.sql("select count(*) from rollouts") == [(...,)]
"""

import csv
import io
import string
import sys
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest import mock

import yaml
from tokenizers import Tokenizer, decoders, models
from transformers import PreTrainedTokenizerFast

from eps_dagster.cli.launch import main
from eps_dagster.core.progress import Progress
from eps_dagster.core.workspace import Workspace, kind_of
from eps_dagster.execution.materialise import materialise
from eps_dagster.resources.bundle import Resources
from tests.support.tiny_models import tiny_model

CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
CONTROLS = ("<|im_start|>", "<|im_end|>")
ANALYSES = ("stage2", "mapshift", "secondary")
CARRIERS = {"tea": "Tea?", "rain": "Rain today?", "map": "Which way now?"}
# A random model writes random characters, so each value's pattern is a share of the alphabet.
PATTERNS = ("^[a-h]", "^[i-q]", "^[r-z]")


def tiny_tokenizer(template=CHATML, controls=CONTROLS, **special):
    """One token for each printable character."""
    characters = ["<unk>", *string.ascii_letters, *string.digits, *string.punctuation, " ", "\n"]
    vocabulary = {character: index for index, character in enumerate(characters)}
    backend = Tokenizer(models.BPE(vocabulary, [], unk_token="<unk>"))
    backend.decoder = decoders.Fuse()
    backend.add_special_tokens(list(controls))
    special = {"eos_token": controls[-1], **special}
    return PreTrainedTokenizerFast(tokenizer_object=backend, chat_template=template, **special)


def save_model(folder, architecture="llama", seed=0, template=CHATML, **overrides):
    tokenizer = tiny_tokenizer(template)
    tokenizer.save_pretrained(folder)
    tiny_model(architecture, len(tokenizer), seed, **overrides).save_pretrained(folder)
    return folder


def bank_rows(carriers=CARRIERS):
    """Two cells of three values: one varies the system message, and one the history."""
    rows = []
    for cell, values in {"voice": ("calm", "loud", "dry"), "pet": ("cat", "dog", "newt")}.items():
        for carrier, user in carriers.items():
            for value, pattern in zip(values, PATTERNS, strict=True):
                history = (
                    f'[{{"role": "user", "content": "My {value}."}}, '
                    '{"role": "assistant", "content": "OK"}]'
                )
                told = {"system": f"Be {value}."} if cell == "voice" else {"history": history}
                names = {"cell": cell, "value": value, "carrier": carrier, "user": user}
                rows.append(names | told | {"descriptor": f"a {value} reply", "pattern": pattern})
    return rows


def write_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list({column: None for row in rows for column in row}))
        writer.writeheader()
        writer.writerows(rows)
    return path


@dataclass
class Outcome:
    status: int
    out: str
    err: str


class Lab:
    """A workspace. The caller has made `root` the current folder."""

    def __init__(self, root, model):
        self.root, self.model, self.workspace = root, model, Workspace(root)

    @property
    def store(self):
        return self.workspace.store

    def write(self, name="tone", rows=None, **settings):
        """Write a study and its bank. A mapping in `settings` is merged into the default one."""
        study = {
            "kind": "patching",
            "name": name,
            "model": {"id": str(self.model), "dtype": "float32"},
            "bank": f"{name}.csv",
            "slots": ["ce"],
            "draws": {"anchors": 2, "grid": 1},
            "sampling": {"max_new_tokens": 6},
            "gates": {"separation": {"on_fail": "warn"}, "coherence": {"on_fail": "warn"}},
            "stats": {"min_pairs": 3},
            "probe": {"permutations": 20, "epochs": 20},
            **{analysis: {"enabled": False} for analysis in ANALYSES},
        }
        for key, value in settings.items():
            study[key] = study.get(key, {}) | value if isinstance(value, dict) else value
        folder = self.workspace.studies_folder
        folder.mkdir(exist_ok=True)
        write_csv(folder / f"{name}.csv", bank_rows() if rows is None else rows)
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(study, sort_keys=False))
        return folder / f"{name}.yaml"

    def study(self, name="tone"):
        return self.workspace.find(name)

    def build(self, name="tone", until="grid"):
        """Build the assets up to one, in order. Counts, by asset, the rollouts generated and, by
        (asset, how), the partitions."""
        study, counts = self.study(name), Counter()
        for step in study.steps.values():
            services = Resources.on(self.store).services(study, Progress(), force=False, run_id="")
            for commit in materialise(study, step, step.partitions(), services):
                counts[step.name, commit.how] += 1
                if commit.how == "computed":
                    counts[step.name] += commit.manifest.details.get("generated", 0)
            if step.name == until:
                break
        return counts

    def eps(self, *arguments):
        """The command line, in this process."""
        out, err = io.StringIO(), io.StringIO()
        argv = mock.patch.object(sys, "argv", ["eps", *map(str, arguments)])
        with argv, redirect_stdout(out), redirect_stderr(err):
            try:
                main()
            except SystemExit as stop:
                return Outcome(stop.code or 0, out.getvalue(), err.getvalue())
        raise AssertionError("the command line always exits")

    def sql(self, query, *parameters):
        with self.workspace.connect(only_for=query) as connection:
            return connection.execute(query, parameters).fetchall()

    def headlines(self, name):
        """The numbers and the verdict of each main estimate, by its unit and measure."""
        study = self.study(name)
        found = list(kind_of(study.file).headlines(study.stats(self.store)))
        assert len({each[:2] for each in found}) == len(found)
        return {each[:2]: each[2:6] for each in found}

    def verdicts(self, gate, name="tone"):
        manifests = self.store.all_current(name)
        return [verdict for m in manifests for verdict in m.verdicts if verdict.gate == gate]
