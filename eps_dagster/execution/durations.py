"""Estimate how long each part of a run will take, and say what each estimate rests on."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from math import ceil, inf
from statistics import fmean

from eps_dagster.core import Node, Step, Study
from eps_dagster.core.workload import Workload
from eps_dagster.execution.cpu_workers import count_cpu_workers
from eps_dagster.execution.speeds import Sizes, Speeds
from eps_dagster.inference.scoring import ScoringStep
from eps_dagster.inputs.models import Model
from eps_dagster.store import Store

PARTS = ("loading", "prompts", "generation", "tail", "training", "judging", "analyses", "figures")
ASSUMED, EARLIER = "assumed", "measured by earlier runs"
# These are seconds, as on the machines of docs/performance.md.
START_S, MODEL_IMPORTS_S, LOAD_S_PER_WEIGHT = 6.0, 8.0, 7e-9
RECORD_S, ANALYSIS_S, FIGURE_S, RULE_S = 0.06, 0.15, 0.7, 1e-4
S_PER_STATE_VALUE = 8e-9  # to analyse the answers' states
PASSES_PER_CONTEXT = 1.3  # with the trial patches
LONGEST_OVER_MEAN = 4.6  # of the published study's answers


@dataclass(frozen=True)
class Duration:
    part: str
    hours: float
    basis: str


def added_up(durations: Iterable[Duration]) -> list[Duration]:
    """Return one duration for each part, in the order of a run."""
    hours, bases = Counter[str](), defaultdict[str, Counter[str]](Counter)
    for each in durations:
        hours.update({each.part: each.hours})
        bases[each.part].update({each.basis: each.hours})
    return [
        Duration(part, hours[part], ", and ".join(basis for basis, _ in bases[part].most_common()))
        for part in PARTS
        if part in hours
    ]


@dataclass(frozen=True)
class Timing:
    study: Study
    store: Store
    model: Model | None
    sizes: Sizes
    speeds: Speeds
    answer_tokens: float

    def durations(self, left: Sequence[Node]) -> list[Duration]:
        return added_up(Duration(part, s / 3600, basis) for part, s, basis in self._seconds(left))

    def _seconds(self, left: Sequence[Node]) -> Iterator[tuple[str, float, str]]:
        steps = self.study.steps
        if left:
            yield "loading", START_S, ASSUMED
        if any(steps[node.asset].loads_model for node in left):
            yield "loading", MODEL_IMPORTS_S + LOAD_S_PER_WEIGHT * self.sizes.weights, ASSUMED
        workers = count_cpu_workers(sum(steps[node.asset].can_build_ahead for node in left))
        for asset, nodes in groupby(left, key=lambda node: node.asset):
            step = steps[asset]
            work = [step.workload(node.partition) for node in nodes]
            if rollouts := sum(each.rollouts for each in work):
                yield from self._generating(step, rollouts)
                continue
            part, seconds, basis = self._unmeasured(step, work)
            if earlier := self._earlier_seconds(step):
                seconds, basis = len(work) * fmean(earlier), EARLIER
            share = max(min(workers, len(work)), 1) if step.can_build_ahead else 1
            yield part, seconds / share + RECORD_S * len(work), basis

    def _generating(self, step: Step, rollouts: int) -> Iterator[tuple[str, float, str]]:
        generation, prompts, covers_prompts, lone_step_s, static_rows = self.speeds
        seconds = rollouts * self.answer_tokens / generation.tokens_per_s
        yield "generation", seconds, generation.basis
        # The longest answer outlasts the mean, in steps with few rows. Each static batch has one.
        longest = min(self.study.sampling.max_new_tokens, LONGEST_OVER_MEAN * self.answer_tokens)
        batches = ceil(rollouts / (static_rows or rollouts))
        if (tail_s := batches * (longest - self.answer_tokens) * lone_step_s) > 0:
            yield "tail", tail_s, generation.basis
        if not covers_prompts:  # a prompt's draws share its prefill
            tokens = rollouts / getattr(step, "draws", 1) * self.sizes.prompt_tokens
            yield "prompts", tokens / prompts.tokens_per_s, prompts.basis
        values = rollouts * self.sizes.layers * self.sizes.width
        yield "analyses", values * S_PER_STATE_VALUE, ASSUMED

    def _unmeasured(self, step: Step, work: Sequence[Workload]) -> tuple[str, float, str]:
        if any(each.training_steps for each in work):
            return "training", 0, "not counted; run a pilot"
        if isinstance(step, ScoringStep):
            if step.uses_device or self.study.paid_judges:
                return "judging", 0, "without the model judge's own time"
            return "judging", RULE_S * sum(each.judge_calls for each in work), ASSUMED
        # A trace patches each layer and position, and computes only what comes after both.
        per_trace = self.sizes.layers * self.sizes.prompt_tokens / 2
        passes = sum(each.passes + each.traces * per_trace for each in work)
        if contexts := sum(each.contexts for each in work):  # one pass gives all of a prompt's
            passes += PASSES_PER_CONTEXT * min(contexts, len(self.study.typical_prompts()) or inf)
        if passes:
            speed, basis = self.speeds.prompts
            return "prompts", passes * self.sizes.prompt_tokens / speed, basis
        if step.name == "figures":
            return "figures", FIGURE_S * len(work), ASSUMED
        return "analyses", ANALYSIS_S * len(work), ASSUMED

    def _earlier_seconds(self, step: Step) -> list[float]:
        """Return the times of the asset's stored partitions, out of date or not. Those of a
        provider's judgements leave out the wait for its batches."""
        if isinstance(step, ScoringStep) and self.study.paid_judges:
            return []
        own = {None, self.model.identity if self.model else None}
        return [
            manifest.origin.seconds
            for manifest in self.store.all_current(self.study.name, step.name)
            if not step.uses_device or manifest.recipe.settings.get("model") in own
        ]
