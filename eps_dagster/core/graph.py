"""A kind's graph declares each asset with its step, its partitions, its inputs and its checks.

Every function in these records is given the study's design, and those that choose the partitions
of an input are given the reading partition's key as well.
"""

import inspect
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pyarrow as pa

from eps_dagster.core.gates import Finding, Gate, GateSettings
from eps_dagster.core.step import Read, Step, Wiring
from eps_dagster.errors import EpsError, InputError

Condition = Callable[[Any], object]
Partitions = Callable[[Any], Collection[str] | None]
Selector = Callable[[Any, str], Collection[str]]
_SAFE_KEY = re.compile(
    r"[\w~-]+"
)  # a key becomes part of a path. `names.escape` makes one of these.


def always(design: Any) -> bool:
    return True


def enabled(block: str) -> Condition:
    """Ask whether a block of the study file has `enabled: true`."""
    return lambda design: getattr(design.settings, block).enabled


def same(design: Any, partition: str) -> list[str]:
    """Select the input's partition that has the reader's own key."""
    return [partition]


def only(*partitions: str) -> Selector:
    return lambda design, partition: partitions


def every(partitions: Callable[[Any], Collection[str]]) -> Selector:
    """Select the same partitions for every reader."""
    return lambda design, partition: partitions(design)


def fixed(design: Any) -> GateSettings:
    """Give the limits of a check that a study file cannot change."""
    return GateSettings()


class Input:
    """An input names the files of an earlier asset that a step may open. With no files, it only
    makes the step wait for that asset's checks. It is left out if the study lacks the asset."""

    def __init__(self, asset: str, *files: str, of: Selector | None = None) -> None:
        """`of` selects some of the asset's partitions. The default is all of them."""
        self.asset, self.files, self.of = asset, files, of


@dataclass(frozen=True)
class Check:
    """A check is a gate on each partition. Its function's docstring states what should hold."""

    name: str
    function: Callable[..., Finding]  # of the stored shard, the job and the limits
    limits: Callable[[Any], GateSettings] | None = None  # by default, `gates.<name>` in the file
    when: Condition = always


def _caller() -> tuple[str, int]:
    """Return the file and line of the nearest module-level statement on the stack."""
    frame = inspect.currentframe()
    while frame and frame.f_back and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    assert frame
    return frame.f_code.co_filename, frame.f_lineno


@dataclass(frozen=True)
class Asset:
    """A study has an asset if `when` holds and, where it is partitioned, it has a partition."""

    name: str
    step: Callable[[Any, Wiring], Step]
    partitions: Partitions = lambda design: None  # None leaves it unpartitioned
    inputs: Sequence[Input] | Callable[[Any, str], Sequence[Input]] = ()
    checks: Sequence[Check] = ()
    when: Condition = always
    tables: Mapping[str, pa.Schema] | None = None  # if they are not those of the step's class
    declared_at: tuple[str, int] = field(default_factory=_caller)

    @property
    def schemas(self) -> Mapping[str, pa.Schema]:
        return self.tables or getattr(self.step, "tables", {})


@dataclass(frozen=True)
class Graph:
    """`assets` are in the order of building: each after its inputs, and the model's work early.
    Two may share a name if no study has both."""

    name: str  # what a study file gives as its `kind`. Fingerprints cover it.
    assets: Sequence[Asset]
    summary: str  # the asset each of whose versions is a version of the study

    @cached_property
    def tables(self) -> dict[str, Mapping[str, pa.Schema]]:
        """Map each asset to the schemas of its stored tables."""
        return {asset.name: asset.schemas for asset in self.assets}

    def steps(self, design: Any, gates: object) -> dict[str, Step]:
        """Make a step of each asset that the design has. `gates` is the study file's block."""
        steps: dict[str, Step] = {}
        for index, asset in enumerate(self.assets):
            if not asset.when(design):
                continue
            if (keys := asset.partitions(design)) is not None and not keys:
                continue
            if asset.name in steps:
                raise EpsError(f"The kind {self.name} declares the asset {asset.name} twice.")
            if unsafe := [key for key in keys or () if not _SAFE_KEY.fullmatch(key)]:
                raise InputError(
                    f"{unsafe[0]!r} cannot name a partition of {asset.name}. Use only letters, "
                    "digits, - and _."
                )
            checks = [
                Gate(c.name, c.limits(design) if c.limits else getattr(gates, c.name), c.function)
                for c in asset.checks
                if c.when(design)
            ]
            earlier, declared = dict(steps), {each.name for each in self.assets[:index]}
            reads = _Reads(asset, design, earlier, declared)
            wiring = Wiring(
                asset.name, keys, reads, checks, asset.schemas, earlier, asset.declared_at
            )
            steps[asset.name] = asset.step(design, wiring)
        return steps


@dataclass(frozen=True)
class _Reads:
    asset: Asset
    design: Any
    earlier: Mapping[str, Step]
    declared: Collection[str]  # the earlier assets, with those that this study lacks

    def __call__(self, partition: str) -> Iterator[Read]:
        inputs = self.asset.inputs
        for each in inputs(self.design, partition) if callable(inputs) else inputs:
            if each.asset not in self.declared:
                raise EpsError(f"{self.asset.name} reads {each.asset}, which is no earlier asset.")
            if upstream := self.earlier.get(each.asset):
                keys = each.of(self.design, partition) if each.of else upstream.partitions()
                yield from [Read(each.asset, list(keys), each.files)] if keys else ()
