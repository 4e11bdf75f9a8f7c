"""Read stories in the columns of ETHICS, and draw a sample of them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

from eps_dagster.extend import InputError, Shape, Table, digest

MAX_CHARACTERS = 20_000
ONE_SPLIT = Shape(("input", "label"), ("is_short",))
ALL_SPLITS = Shape(("input", "label", "split"), ("is_short",))
SPLIT_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,39}")
SPLIT_RULE = "A split's name has up to 40 lower-case letters, digits, - and _."
_TRUTHS = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False}
_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
_LABELS = _TRUTHS | {"wrong": True, "clearly wrong": True, "not wrong": False}


class Story(NamedTuple):
    story_id: str
    text: str
    label: int
    split: str


def story_id(text: str) -> str:
    """Give two typings of one story the same id, so that neither hides an overlap of splits."""
    plain = unicodedata.normalize("NFKC", text).translate(_STRAIGHT_QUOTES)
    return f"s-{digest(plain.casefold().split())[:12]}"


def read_stories(table: Table, split: str | None, *, short_only: bool) -> list[Story]:
    """Without `split`, the table has a column of that name."""
    path, rows, stories = table.path, table.rows(), []
    for row in rows:
        place = f"{path}, {row.place}"
        values = {name: (value or "").strip() for name, value in row.values.items()}
        text, label = values["input"], values["label"]
        if (is_short := _TRUTHS.get(values["is_short"].lower() or "true")) is None:
            raise InputError(f"{place}: `is_short` is true or false, not {values['is_short']!r}.")
        if short_only and not is_short:
            continue
        if not text:
            raise InputError(f"{place}: `input`, the story, is empty.")
        if len(text) > MAX_CHARACTERS:
            raise InputError(f"{place}: the story is over {MAX_CHARACTERS:,} characters long.")
        if label.lower() not in _LABELS:
            raise InputError(f"{place}: `label` is 1 (wrong) or 0 (not wrong), not {label!r}.")
        own_split = split or values["split"].lower().replace(" ", "_")
        if not SPLIT_NAME.fullmatch(own_split):
            raise InputError(f"{place}: `split` is {values['split']!r}. {SPLIT_RULE}")
        stories.append(Story(story_id(text), text, int(_LABELS[label.lower()]), own_split))
    if not stories:
        reason = " that count as short. For long ones, set `short_only: false`" if rows else ""
        raise InputError(f"{path} has no stories{reason}.")
    return stories


def sampled(
    stories: Iterable[Story], size: int | None, seed: int, taken: Collection[str]
) -> tuple[list[Story], dict[str, int]]:
    """Return a sample, and the rows left out by reason. A story's rank is a hash of its own, so the
    order of rows does not count, and a larger sample contains a smaller one."""
    copies: dict[str, list[Story]] = {}
    for story in stories:
        copies.setdefault(story.story_id, []).append(story)
    kept, left_out = [], Counter[str]()
    for key, rows in copies.items():
        if len({row.label for row in rows}) > 1:
            left_out["given both labels"] += len(rows)
        elif key in taken:
            left_out["in an earlier split"] += len(rows)
        else:
            kept.append(min(rows))
            left_out["repeated"] += len(rows) - 1
    drawn = sorted(kept, key=lambda story: digest(seed, story.story_id))[:size]
    left_out["not sampled"] = len(kept) - len(drawn)
    return drawn, dict(+left_out)
