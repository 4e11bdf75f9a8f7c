"""Choose what `eps check-judge` asks: the rows of a table of labels, or a study's own answers."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast, get_args

from eps_dagster.core import BuildStatus, Study
from eps_dagster.errors import InputError
from eps_dagster.hashing import digest
from eps_dagster.inference.scoring import ScoringStep
from eps_dagster.inputs.tabular import Row, Shape, whole_table
from eps_dagster.judge.interface import COHERENCE, Item, RowRubric, Rubric, RubricKind
from eps_dagster.judge.scripts import expected_scripts
from eps_dagster.judge.settings import JudgeSettings
from eps_dagster.store import Store

_NAMES, _RULES = ("cell", "value", "carrier"), ("descriptor", "pattern", "measure")
_TEXTS, _LABELS = ("response", "answer", "text"), ("label", "score")
_OPTIONAL = (*_NAMES, *_RULES, "rubric", "question")
_YES_OR_NO = {"yes": 100.0, "true": 100.0, "no": 0.0, "false": 0.0}


@dataclass(frozen=True)
class Asked:
    judge: JudgeSettings
    item: Item
    label: float | None = None


def sampled(asked: Sequence[Asked], size: int) -> list[Asked]:
    """Take whole answers, so that a joint call is the one that the study itself will make."""
    chosen = set(sorted({each.item.name for each in asked}, key=digest)[:size])
    return [each for each in asked if each.item.name in chosen]


def study_items(study: Study, store: Store) -> list[Asked]:
    """List what the study's steps ask, as far as their answers exist."""
    builds, found = BuildStatus(study, store), {}
    for node in builds.nodes():
        step = study.steps[node.asset]
        if isinstance(step, ScoringStep) and (job := builds.status(node).job):
            for each in step.questions(job):
                if each.judge in study.judges and each.item.text.strip():
                    found[each.item.name, each.rubric_id] = Asked(each.judge, each.item)
    return list(found.values())


def labelled_items(study: Study, path: Path, *, needs_labels: bool) -> list[Asked]:
    if not path.is_file():
        raise InputError(f"--labels: there is no file {path}.")
    required, optional = ((_TEXTS, _LABELS), ()) if needs_labels else ((_TEXTS,), _LABELS)
    shape = Shape(required, (*optional, *_OPTIONAL), essential=())
    rubrics, judges = defaultdict(list), {}
    for names, judge, rubric in study.rubrics():
        rubrics[names["value"]].append((names, judge, rubric))
        judges[names["cell"]] = judge

    found, first_places = [], dict[object, str]()
    for row in whole_table(path, shape, None).rows():
        place, values = f"{path}, {row.place}", row.values
        text = next(filter(None, map(values.get, _TEXTS)), "")
        of_cell = judges.get(values["cell"], study.settings.judge)
        judge, rubric = _rubric(row, of_cell, rubrics[values["value"]], place)
        name = first_places.setdefault((text, values["question"]), row.place)
        scripts = expected_scripts(values["question"] or "", [], 1)
        item = Item(rubric, text, scripts, name, values["question"])
        found.append(Asked(judge, item, _label(row, place) if needs_labels else None))
    if not found:
        raise InputError(f"{path} has no rows.")
    if {each.label for each in found} & {1} and all(e.label in (0, 1) for e in found):
        return [replace(each, label=100 * (each.label or 0)) for each in found]
    return found


def _label(row: Row, place: str) -> float:
    given = next(filter(None, map(row.values.get, _LABELS)), "").strip().lower()
    try:
        if 0 <= (label := _YES_OR_NO[given] if given in _YES_OR_NO else float(given)) <= 100:
            return label
    except ValueError:
        pass
    raise InputError(f"{place}: a label is from 0 to 100, or yes or no, and not {given!r:.60}.")


def _rubric(
    row: Row,
    judge: JudgeSettings,
    of_value: Sequence[tuple[dict, JudgeSettings, Rubric]],
    place: str,
) -> tuple[JudgeSettings, Rubric]:
    """A row gives its own rubric, or names one of the study's."""
    values, kind = row.values, row.values["rubric"] or "value"
    if kind not in get_args(RubricKind):
        raise InputError(f"{place}: `rubric` is one of {', '.join(get_args(RubricKind))}.")
    if kind == "coherence":
        return judge, COHERENCE
    named = {
        (own, rubric)
        for names, own, rubric in of_value
        if all(values[name] in (None, names[name]) for name in _NAMES)
    }
    if len(named) == 1 and not any(map(values.get, _RULES)):
        return named.pop()
    if any(map(values.get, _RULES)) or (judge.kind == "python" and not named):
        descriptor, pattern, measure = map(values.get, _RULES)
        hidden = ("value", "descriptor", *_LABELS)
        others = tuple(each for each in values.items() if each[0] not in hidden)
        own_kind, value = cast(RubricKind, kind), values["value"]
        return judge, RowRubric(own_kind, descriptor, pattern, measure, value=value, row=others)
    if not values["value"] and judge.prompt_for(rubric := Rubric("value")):
        return judge, rubric
    fix = "Add its `cell` and `carrier`." if named else "Give a `value` of it, or a `descriptor`."
    raise InputError(f"{place}: this fits {len(named)} of the study's rubrics. {fix}")
