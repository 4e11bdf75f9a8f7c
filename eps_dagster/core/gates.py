"""A gate is a pure function of stored files and thresholds, so checking it again is free."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import Field

from eps_dagster.core.job import Job
from eps_dagster.settings import Settings
from eps_dagster.store import Row, Shard
from eps_dagster.store.manifest import CheckResult, Severity

MAX_OFFENDERS = 50


class GateSettings(Settings):
    """Thresholds are named `min_*` or `max_*`, which tells in which direction they relax."""

    on_fail: Severity = Field("halt", description="Whether a failure stops the study.")

    @property
    def is_relaxed(self) -> bool:
        for name, field in type(self).model_fields.items():
            value, published = getattr(self, name), field.default
            if (
                (name == "on_fail" and (published, value) == ("halt", "warn"))
                or (name.startswith("min_") and value < published)
                or (name.startswith("max_") and value > published)
            ):
                return True
        return False


class GatesBlock(Settings):
    """This is the base of a study file's `gates` block, which has a field for each check."""

    @property
    def relaxed(self) -> list[str]:
        return sorted(name for name, gate in self if gate.is_relaxed)


class WarningGate(GateSettings):
    on_fail: Severity = "warn"


@dataclass(frozen=True)
class Finding:
    passed: bool
    message: str
    offenders: Sequence[Row] = ()
    is_advisory: bool = False  # a failure that only ever warns, whatever `on_fail` says


S = TypeVar("S", bound=GateSettings)


@dataclass(frozen=True)
class Gate(Generic[S]):
    name: str
    settings: S
    function: Callable[[Shard, Job, S], Finding]  # its docstring states what should hold

    @property
    def description(self) -> str:
        return " ".join((self.function.__doc__ or "").split())

    def check(self, shard: Shard, job: Job) -> CheckResult:
        finding = self.function(shard, job, self.settings)
        return CheckResult(
            gate=self.name,
            passed=finding.passed,
            severity="warn" if finding.is_advisory else self.settings.on_fail,
            relaxed=self.settings.is_relaxed,
            message=finding.message,
            offenders=tuple(map(_as_json, finding.offenders[:MAX_OFFENDERS])),
        )


def _as_json(row: Row) -> Row:
    """A NaN may be just what offends, and JSON has no such number."""
    return {
        k: str(v) if isinstance(v, float) and not math.isfinite(v) else v for k, v in row.items()
    }


def no_offenders(offenders: Sequence[Row], total: int, fault: str) -> Finding:
    """Return the finding of a gate that every row must pass. `fault` completes "3 of 12 ..."."""
    return Finding(not offenders, f"{len(offenders)} of {total} {fault}", offenders)


def gate_settings(gates: Sequence[Gate[Any]]) -> dict[str, Any]:
    return {gate.name: gate.settings.model_dump() for gate in gates}
