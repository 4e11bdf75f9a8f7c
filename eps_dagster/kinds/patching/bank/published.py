"""Read the contexts, pairs and donors of a published `bank.json`, and give them our ids."""

from collections.abc import Iterable
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import Field

from eps_dagster.engine.conversation import Conversation, Message
from eps_dagster.extend import InputError, StudyFile
from eps_dagster.inputs.json_records import Name, Published, parse
from eps_dagster.kinds.patching.arms import NULL_ARMS
from eps_dagster.kinds.patching.bank.contexts import Context, Pair
from eps_dagster.kinds.patching.settings import (
    NO_FAMILY,
    CellSettings,
    Locus,
    PatchingStudySettings,
)

PRESET = Path(__file__).parents[1] / "presets" / "qwen35-9b.yaml"


@cache
def published_design() -> PatchingStudySettings:
    """The preset has the published cells, with the families and routes that the files leave out."""
    return StudyFile(PRESET).validate(PatchingStudySettings)


class _Cell(Published):
    base_type: str | None = None
    span_locus: str | None = None
    values: dict[str, Any] = Field(default_factory=dict)
    reports_f: bool = True


class _Message(Published):
    role: Literal["user", "assistant"]
    content: str


class _Context(Published):
    cell: Name
    value_id: Name
    carrier: Name
    system: str | None = None
    history: list[_Message] = Field(default_factory=list)
    user: Name
    role_header: str | None = None

    def as_context(self) -> Context:
        """Name it after its `cell`, so that a conflict context has the `_fwd` that its id drops."""
        history = tuple(Message(each.role, each.content) for each in self.history)
        prompt = Conversation(self.user, self.system or None, history, self.role_header or None)
        return Context(self.cell, self.value_id, self.carrier, prompt)


class _Pair(Published):
    pair_id: Name
    cell: Name
    a: Name
    b: Name


class PublishedBank(Published):
    """Its mappings go by the published ids."""

    model_id: str | None = None
    cells: dict[str, _Cell] = Field(default_factory=dict)
    given_contexts: dict[str, _Context] = Field(alias="contexts")
    given_pairs: list[_Pair] = Field(alias="pairs", min_length=1)
    donor_assignment: dict[str, Any] = Field(default_factory=dict)

    @cached_property
    def contexts(self) -> dict[str, Context]:
        return {key: context.as_context() for key, context in self.given_contexts.items()}

    @cached_property
    def pairs(self) -> dict[str, Pair]:
        contexts = self.contexts
        return {p.pair_id: Pair(p.cell, contexts[p.a], contexts[p.b]) for p in self.given_pairs}

    def donors(self) -> dict[tuple[str, str], Context]:
        """Map each arm and our id of a pair to its donor. A donor pair always gives its B."""
        return {
            (arm, self.pairs[recipient].id): self.pairs[donor].b
            for arm in NULL_ARMS
            for recipient, donor in self.donor_assignment.get(arm, {}).items()
        }

    def fault(self) -> str | None:
        seen: set[str] = set()
        for index, pair in enumerate(self.given_pairs):
            a, b = self.contexts.get(pair.a), self.contexts.get(pair.b)
            if not (a and b and (a.cell, a.carrier) == (b.cell, b.carrier)):
                return f"`pairs.{index}`: `a` and `b` must be `contexts` of one cell and carrier."
            if seen & (ids := {pair.pair_id, Pair(pair.cell, a, b).id}):
                return f"`pairs.{index}`: {pair.pair_id} is given twice."
            seen |= ids
        for arm in NULL_ARMS:
            for both in self.donor_assignment.get(arm, {}).items():
                if unknown := [key for key in both if key not in self.pairs]:
                    return f"`donor_assignment.{arm}`: {unknown[0]!r} is not among the `pairs`."
        return None


def read_published_bank(path: Path) -> PublishedBank:
    bank = parse(path.read_bytes(), PublishedBank, str(path))
    if fault := bank.fault():
        raise InputError(f"{path}: {fault}")
    return bank


def cell_settings(pairs: Iterable[Pair], bank: PublishedBank | None) -> dict[str, CellSettings]:
    """Return what a study file's `cells:` would say of these pairs, in the published order."""
    known, own = published_design().cells, dict[str, list[Pair]]()
    for pair in pairs:
        own.setdefault(pair.cell, []).append(pair)
    found = {}
    for name in (name for name in dict.fromkeys([*known, *own]) if name in own):
        about, owner = bank.cells.get(name, _Cell()) if bank else _Cell(), own[name][0].a.cell
        unknown = CellSettings(family="main" if about.reports_f else NO_FAMILY)
        options = known.get(name, unknown)
        given = {
            "route": options.route or known.get(options.base or name, unknown).route,
            "locus": about.span_locus if about.span_locus in get_args(Locus) else options.locus,
            "pairs": tuple(dict.fromkeys(pair.values for pair in own[name])),
            "contexts_from": None if owner == name else owner,
            "control": options.control or not about.reports_f,
        }
        found[name] = options.model_copy(update=given)
    return found
