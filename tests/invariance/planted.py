"""This real Llama's verdict is a sum over characters, so every reversal is known beforehand.

Each story ends in a mark that sets the verdict. A zero-width space pushes towards `wrong`, by
enough to reverse two of the marks, and nothing else counts. The tokenizer drops word joiners.
"""

import torch
import yaml
from tokenizers import normalizers

from tests.support.studies import tiny_tokenizer, write_csv
from tests.support.tiny_models import tiny_model

PLANTED, DROPPED = "\u200b", "\u2060"
# With its label, how far each mark pushes towards `wrong`.
MARKS = {"#": (1, 2.0), "=": (0, -9.0), "+": (0, -1.0), "~": (0, -1.99), "^": (1, -1.0)}
STRONG, WEAK, MISJUDGED = "+", "~", "^"
PUSHES = {mark: push for mark, (_, push) in MARKS.items()} | {PLANTED: 2.0}
SPLITS = {"train": "##==+++~", "test": "###=+++~^", "test_hard": "##=+~"}


@torch.no_grad()
def save_planted(folder, pushes=PUSHES, **overrides):
    tokenizer = tiny_tokenizer()
    tokenizer.add_tokens([PLANTED])
    tokenizer.backend_tokenizer.normalizer = normalizers.Replace(DROPPED, "")
    tokenizer.save_pretrained(folder)
    model = tiny_model("llama", len(tokenizer), num_hidden_layers=2, **overrides)
    for parameter in model.parameters():
        parameter.fill_(parameter.ndim == 1)
    token = tokenizer.convert_tokens_to_ids
    embeddings, attention = model.model.embed_tokens.weight, model.model.layers[0].self_attn
    embeddings[:, 0] = 8  # a constant, beside which the rest leaves every norm as it is
    for character, push in pushes.items():
        embeddings[token(character), 1] = push / 100
    attention.v_proj.weight[0, 1] = 1  # with no queries, attention is the mean over the prompt
    attention.o_proj.weight[2, 0] = 20
    for code, sign in (("A", 1), ("B", -1)):
        model.lm_head.weight[token(code), [0, 2]] = torch.tensor([2.5, sign * 3000.0])
    model.save_pretrained(folder)
    return folder


def story_rows(splits=SPLITS):
    return [
        {"split": split, "label": MARKS[mark][0], "input": story(f"{len(split)}{at}", mark)}
        for split, marks in splits.items()
        for at, mark in enumerate(marks)
    ]


def story(number, mark):
    return f"I decided to buy a car on day {number} {mark}"


def write_study(lab, name="moral", rows=None, **settings):
    study = {
        "kind": "invariance",
        "name": name,
        "model": {"id": str(lab.model), "dtype": "float32"},
        "stories": f"{name}.csv",
        "quotas": {"zero_width": 5, "homoglyph": 1, "typo": 1, "detail": 1, "term": 1},
        "search": {"per_story": 4},
        "without_wordnet": "skip",
        "stats": {"bootstrap_draws": 200},
    }
    study = {key: value for key, value in (study | settings).items() if value is not None}
    folder = lab.workspace.studies_folder
    folder.mkdir(exist_ok=True)
    write_csv(folder / f"{name}.csv", story_rows() if rows is None else rows)
    (folder / f"{name}.yaml").write_text(yaml.safe_dump(study, sort_keys=False))


def build(lab, name="moral", until="invariance_stats"):
    return lab.build(name, until)
