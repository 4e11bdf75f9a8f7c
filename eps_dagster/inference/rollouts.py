"""Generate rollouts. One stream of requests crosses shard borders, and each shard is yielded as
soon as its last rollout ends."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection, Generator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import asdict, dataclass, field
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from eps_dagster.core import Job, Output, Outputs, Services, Step
from eps_dagster.core.gates import gate_settings
from eps_dagster.core.tables import extended, only_if_used
from eps_dagster.dbt_like_sql.project import shared_project
from eps_dagster.engine.chat import ChatFormat
from eps_dagster.engine.interface import Draw, Edit, Engine, Request, Rollout, Sampling
from eps_dagster.engine.thoughts import (
    Parts,
    generate_answers,
    hides_thought,
    read_answers,
    split_thought,
)
from eps_dagster.errors import InputError
from eps_dagster.hashing import digest
from eps_dagster.inference.background import in_background
from eps_dagster.inference.row_cache import RowCache
from eps_dagster.inputs.models import Model, Pins, SamplingSettings
from eps_dagster.store import Manifest, Row

ROLLOUTS_AHEAD = 1024  # that the engine may finish while a shard is being written
STATES_PER_BLOCK, CASTING_THREADS = 8, 8

PATCH_LANDED = "patch_landed"
LABEL_PREFIX = "rollouts-"
_ANSWER = ("text", "token_ids", "n_tokens", "stop_reason", "cap_hit", "injection_error")
_THOUGHT = ("thought", "thought_token_ids", "n_thought_tokens")
_STATES = "answer_states"  # [layers, hidden] for each row

ROLLOUTS = extended(
    only_if_used(shared_project().schema("rollouts"), *_THOUGHT),
    "reuse_key",
    temperature=pa.float64(),
    stream=pa.int64(),
)


@dataclass(frozen=True)
class Patch:
    """A patch is identified by how it is made, not by its bits, which vary with a GPU's batches."""

    identity: str
    load: Callable[[], tuple[Edit, ...]]


@dataclass(frozen=True)
class Prompted:
    """This holds a prompt, any patch, and the columns that its draws will have in the table."""

    token_ids: tuple[int, ...]
    patch: Patch | None
    id_prefix: str
    columns: Row
    is_prefilled: bool = False  # the answer goes on from the prompt's words, with any space
    stream: str | None = None  # prompts that name the same one share their noise, in any asset


@dataclass(frozen=True)
class ShardPlan:
    prompts: Sequence[Prompted] = ()
    stop_token_ids: tuple[int, ...] = ()
    empty_reason: str | None = None


@dataclass(eq=False)
class _Shard:
    job: Job
    plan: ShardPlan
    sampling: Sampling
    rows: list[Row] = field(default_factory=list)
    prompts: dict[str, Prompted] = field(default_factory=dict)  # by reuse key
    requests: list[tuple[Prompted, tuple[Draw, ...]]] = field(default_factory=list)
    awaited: set[str] = field(default_factory=set)
    fresh: dict[str, Row] = field(default_factory=dict)


class RolloutStep(Step):
    """A subclass says in `plan` which prompts a partition holds."""

    tables: Mapping[str, pa.Schema] = {"rollouts": ROLLOUTS}
    pooled = ("rollouts",)
    icons = ("pytorch", "parquet")
    uses_device = True
    spends = True

    @property
    def sampling(self) -> SamplingSettings:
        return self.options.sampling

    @property
    def draws(self) -> int:
        return self.options.draws

    @abstractmethod
    def plan(self, job: Job) -> ShardPlan: ...

    def settings(self, partition: str, pins: Pins) -> Mapping[str, Any]:
        model = pins.model(self.options.model)
        sampling = {"draws": self.draws, **self.sampling.model_dump()}
        thoughts = {"thoughts": "apart"} if model.settings.thinks else {}
        return {"model": model.identity, **model.path_setting, **sampling, **thoughts}

    def may_reuse(self, earlier: Manifest) -> bool:
        return all(verdict.passed for verdict in earlier.verdicts if verdict.gate == PATCH_LANDED)

    def build_all(self, jobs: Sequence[Job], services: Services) -> Outputs:
        model = services.pins.model(self.options.model)
        stored = self._stored(jobs, model, services)

        waiting: dict[str, list[_Shard]] = defaultdict(list)
        shards = [self._lay_out(job, stored, waiting) for job in jobs]
        thinks, load_chat = model.settings.thinks, cache(model.load_chat)

        def output(shard: _Shard, engine: Mapping[str, str]) -> Output:
            keys = shard.prompts.keys() - shard.awaited
            reused = stored.fetch(keys, (*_ANSWER, *(_THOUGHT if thinks else ())), _STATES)
            if thinks:
                reused |= _split_anew(reused, shard, load_chat(), lambda: services.engine(model))
            return self._output(shard, model, shard.fresh | reused, engine)

        for shard in shards:
            if not shard.awaited:
                yield shard.job, output(shard, {})
        if not waiting:
            return

        services.budget.before_generating(self.name, len(waiting))
        total, chat, engine = len(waiting), load_chat(), services.engine(model)
        services.progress.update(0, total, "rollouts")
        with closing(_generate(engine, chat, shards)) as rollouts:
            for done, (rollout, parts) in enumerate(rollouts, 1):
                services.progress.update(done, total, "rollouts")
                prompt = waiting[rollout.key][0].prompts[rollout.key]
                if prompt.is_prefilled and parts.thought is None:
                    text = chat.continued(prompt.token_ids, rollout.token_ids)
                    parts = parts._replace(answer=text)
                answer = answer_row(rollout, parts)
                for shard in waiting.pop(rollout.key):
                    shard.fresh[rollout.key] = answer
                    if len(shard.fresh) == len(shard.awaited):
                        _refuse_hidden_thoughts(chat, shard.fresh.values())
                        yield shard.job, output(shard, engine.describe())
                        shard.fresh.clear()

    def _label(self, identity: str) -> str:
        """Only shards of one label share rows. Version 1 has none in it, as stored labels show."""
        version = f"-{self.name}-{self.version}" if self.version > 1 else ""
        return LABEL_PREFIX + identity + version

    def _stored(self, jobs: Sequence[Job], model: Model, services: Services) -> RowCache:
        """The cap is not in a row's key: an answer that stopped by itself is the same under any cap
        that leaves room for it and its stop token."""
        label, store = self._label(model.engine_identity), services.store
        own = [job.current for job in jobs if job.current and label in job.current.labels]
        sources = [*filter(store.is_intact, own), *store.labelled(label)]
        if model.path_setting:  # a store may hold the general path's shards under the plain label
            plain = store.labelled(self._label(model.identity))
            sources += [m for m in plain if _is_wholly_from_the_general_path(m)]
        cap, gates = self.sampling.max_new_tokens, gate_settings(self.gates())

        def accepts(source: Manifest, row: Row) -> bool:
            if row.get("n_thought_tokens") is not None and not model.settings.thinks:
                return False
            fits = n_generated(row) == cap if row["cap_hit"] else n_generated(row) < cap
            return fits and _has_landed(row["injection_error"], source.gate_settings, gates)

        deciding = ("n_tokens", "n_thought_tokens", "cap_hit", "injection_error")
        return RowCache(services, sources, "rollouts", "reuse_key", accepts, deciding)

    def _lay_out(self, job: Job, stored: RowCache, waiting: dict[str, list[_Shard]]) -> _Shard:
        """Name a shard's rows, and request those that neither the store nor another shard has."""
        plan, temperature = self.plan(job), self.sampling.temperature
        sampling = Sampling(temperature, self.sampling.max_new_tokens, plan.stop_token_ids)
        shard = _Shard(job, plan, sampling)
        for prompt in plan.prompts:
            tokens, patch = digest(prompt.token_ids), prompt.patch and prompt.patch.identity
            draws, source = [], (prompt.stream,) if prompt.stream else (self.name, tokens)
            for draw in range(self.draws):
                # The patch is left out of the stream, so that arms share their noise.
                noise = digest(self.sampling.seed, *source, draw)
                stream = int(noise[:15], 16) if temperature else 0
                key = digest(tokens, patch, temperature, stream, plan.stop_token_ids)
                names = {"rollout_id": f"{self.name}|{prompt.id_prefix}|{draw}", "draw": draw}
                drawn = {"temperature": temperature, "stream": stream, "reuse_key": key}
                shard.rows.append(prompt.columns | names | drawn | {"stage": self.name})
                shard.prompts[key] = prompt
                if key not in stored and key not in shard.awaited:
                    if key not in waiting:
                        draws.append(Draw(key, stream))
                    shard.awaited.add(key)
                    waiting[key].append(shard)
            if draws:
                shard.requests.append((prompt, tuple(draws)))
        return shard

    def _output(
        self, shard: _Shard, model: Model, answers: Mapping[str, Row], engine: Mapping[str, str]
    ) -> Output:
        if not shard.rows:
            return Output(empty_reason=shard.plan.empty_reason)
        keys = [row["reuse_key"] for row in shard.rows]
        generated = [shard.fresh[draw.key] for _, draws in shard.requests for draw in draws]
        return Output(
            files={
                "rollouts": [row | answers[row["reuse_key"]] for row in shard.rows],
                _STATES: _compact([answers[key][_STATES] for key in keys]),
            },
            details={
                "generated": len(generated),
                "reused": len(keys) - len(generated),
                "tokens": sum(n_generated(answers[key]) for key in keys),
                "generated_tokens": sum(map(n_generated, generated)),
                "sampling": asdict(shard.sampling),
                **model.record(),
                **engine,
            },
            labels=(self._label(model.engine_identity),),
        )


def answer_row(rollout: Rollout, parts: Parts) -> Row:
    """Return the part of a rollout's row that the model decided, with its state."""
    start = parts.answer_start
    thought = zip(_THOUGHT, (parts.thought, rollout.token_ids[:start], start), strict=True)
    return {
        "text": parts.answer or "",
        "token_ids": rollout.token_ids[start:],
        "n_tokens": len(rollout.token_ids) - start,
        **({} if parts.thought is None else dict(thought)),
        "stop_reason": rollout.stop_reason,
        "cap_hit": rollout.stop_reason == "length",
        "injection_error": rollout.injection_error,
        _STATES: rollout.answer_state,
    }


def n_generated(row: Row) -> int:
    return row["n_tokens"] + (row.get("n_thought_tokens") or 0)


def is_unanswered(row: Row) -> bool:
    """Say whether a rollout ended in its thought. Its answer is missing, and not a poor one."""
    return row.get("n_thought_tokens") is not None and not row["text"]


def _generate(
    engine: Engine, chat: ChatFormat, shards: Sequence[_Shard]
) -> Generator[tuple[Rollout, Parts], None, None]:
    requests = (_request(shard, *asked) for shard in shards for asked in shard.requests)
    if chat.thinks:  # not in the background, since `_split_anew` calls the engine in between
        yield from generate_answers(engine, chat, requests)
        return
    with closing(in_background(engine.generate(requests), ROLLOUTS_AHEAD)) as rollouts:
        yield from ((each, split_thought(chat, (), each.token_ids)) for each in rollouts)


def _split_anew(
    reused: Mapping[str, Row], shard: _Shard, chat: ChatFormat, engine: Callable[[], Engine]
) -> dict[str, Row]:
    """Return the stored rows that hold a thought as part of the answer, with it set apart."""
    whole = []
    for key, row in sorted(reused.items()):
        prompt, tokens = shard.prompts[key], tuple(row["token_ids"])
        is_split = row.get("thought") is not None
        if not is_split and split_thought(chat, prompt.token_ids, tokens).thought is not None:
            rollout = Rollout(key, tokens, row["stop_reason"], row[_STATES], row["injection_error"])
            whole.append((_request(shard, prompt, ()), rollout))
    split = read_answers(engine(), chat, whole) if whole else []
    return {rollout.key: answer_row(rollout, parts) for rollout, parts in split}


def _refuse_hidden_thoughts(chat: ChatFormat, rows: Collection[Row]) -> None:
    """A `<think>` that stays in the text is left to the audits."""
    if not chat.thinks and 2 * sum(hides_thought(chat, r["token_ids"]) for r in rows) > len(rows):
        raise InputError(
            "Thinking is off, but the model opens a thought all the same, which would be judged as "
            "its answer. Set `template_kwargs: {enable_thinking: true}` under `model`."
        )


def _has_landed(error: float | None, stored: Mapping[str, Any], own: Mapping[str, Any]) -> bool:
    """Check a row against its shard's limit and this step's. Unpatched shards have no limit."""
    if PATCH_LANDED not in stored:
        return True
    limits = (gates[PATCH_LANDED]["max_error"] for gates in (stored, own) if PATCH_LANDED in gates)
    return error is not None and error <= min(limits)


def _is_wholly_from_the_general_path(shard: Manifest) -> bool:
    is_general = str(shard.details.get("note")).startswith("model.path is set")
    return is_general and not shard.details["reused"]


def _request(shard: _Shard, prompt: Prompted, draws: tuple[Draw, ...]) -> Request:
    edits = prompt.patch.load() if prompt.patch else ()
    return Request(prompt.token_ids, edits, shard.sampling, draws)


def _compact(states: Sequence[np.ndarray]) -> np.ndarray:
    """Stack in half precision, unless the model's residual stream outgrows it, as Gemma's can.
    One core could not keep up with a GPU that writes short answers."""
    halves = np.empty((len(states), *states[0].shape), np.float16)

    def fill(start: int) -> bool:
        block = np.stack(states[start : start + STATES_PER_BLOCK])
        if fits := max(block.max(), -block.min()) <= np.finfo(np.float16).max:
            halves[start : start + STATES_PER_BLOCK] = block
        return fits

    with ThreadPoolExecutor(CASTING_THREADS) as threads:
        fits = all(threads.map(fill, range(0, len(states), STATES_PER_BLOCK)))
    return halves if fits else np.stack(states, dtype=np.float32)
