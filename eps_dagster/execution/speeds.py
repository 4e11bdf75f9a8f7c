"""Find how fast a study's model runs: as it was measured, or else as its size suggests."""

from contextlib import suppress
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from eps_dagster.core import Study
from eps_dagster.core.workload import total
from eps_dagster.errors import EpsError
from eps_dagster.execution.budget import manifests_with_pilot
from eps_dagster.execution.gpus import count_cores
from eps_dagster.inputs.dtypes import CPU_DTYPE, guessed_dtype
from eps_dagster.inputs.models import Model
from eps_dagster.store import Manifest, Store

SAMPLED_PROMPTS = 32
# Tokens a second times weights, for generating and for reading prompts.
_H100, _CPU_CORE = (8e13, 2e14), (1.4e10, 4e10)
_FEWEST_WEIGHTS = {True: 2e7, False: 2e9}  # on a CPU and a GPU. A smaller model is no faster.


@dataclass(frozen=True)
class Sizes:
    """The defaults are the published study's."""

    layers: int = 32
    width: int = 4096
    prompt_tokens: float = 200

    @property
    def weights(self) -> int:
        """Count those of plain blocks, which comes near to what a token meets in any family."""
        return 12 * self.layers * self.width**2


class Speed(NamedTuple):
    tokens_per_s: float
    basis: str


class Speeds(NamedTuple):
    generation: Speed
    prompts: Speed
    covers_prompts: bool = False  # generation was timed on this study's prompts, with their prefill
    lone_step_s: float = 0  # if generation was timed on full batches alone
    static_rows: int | None = None


def find_sizes(study: Study, model: Model | None) -> Sizes:
    sizes = Sizes()
    with suppress(EpsError):  # a pinned commit resolves without the Hub, but not its files
        if model:
            sizes = _model_sizes(model)
            if prompts := study.typical_prompts():
                chat = model.load_chat()
                sample = prompts[:: len(prompts) // SAMPLED_PROMPTS + 1]
                lengths = (len(chat.render(each).token_ids) for each in sample)
                sizes = Sizes(sizes.layers, sizes.width, fmean(lengths))
    return sizes


def _model_sizes(model: Model) -> Sizes:
    """Only unusual keys are left to transformers, which imports torch to read them."""
    model.checkpoint.folder(weights=False)  # which fetches the small files
    with suppress(ValueError, LookupError, TypeError):
        text = model.checkpoint.local_text_config()
        return Sizes(int(text["num_hidden_layers"]), int(text["hidden_size"]))
    facts = model.facts(model.load_chat())
    return Sizes(facts.num_layers, facts.hidden_size)


def find_speeds(study: Study, store: Store, model: Model | None, sizes: Sizes) -> Speeds:
    if model and (checked := store.read_speed(model.engine_identity)):
        basis = f"measured by eps check-model on {checked['device']}"
        prompts = _assumed(sizes, on_cpu=checked["device"] == "the CPU").prompts
        if measured := checked.get("prompt_tokens_per_s"):
            prompts = Speed(measured, basis)
        return Speeds(
            Speed(checked["tokens_per_s"], basis),
            prompts,
            lone_step_s=checked.get("lone_step_s", 0),
            static_rows=checked.get("static_rows"),
        )
    generated = (m for m in manifests_with_pilot(study, store) if m.details.get("generated"))
    if shards := [m for m in generated if model and _is_on_the_path_of(model, m)]:
        device = shards[0].details["device"]
        speed = total(shards, "generated_tokens") / sum(m.origin.seconds for m in shards)
        generation = Speed(max(speed, 1), f"measured by earlier runs on {device}")
        return Speeds(generation, _assumed(sizes, on_cpu=device == "cpu").prompts, True)
    # A study in a GPU's dtype is meant for one, wherever it is planned.
    settings = model.settings if model else study.model
    is_for_cpu = settings.device == "cpu" or settings.dtype in ("auto", CPU_DTYPE)
    return _assumed(sizes, on_cpu=is_for_cpu and guessed_dtype(settings.device) == CPU_DTYPE)


def _is_on_the_path_of(model: Model, shard: Manifest) -> bool:
    settings = shard.recipe.settings
    is_same_path = settings.get("path") == model.path_setting.get("path")
    return is_same_path and settings["model"] == model.identity


def _assumed(sizes: Sizes, *, on_cpu: bool) -> Speeds:
    rates = [rate * count_cores() for rate in _CPU_CORE] if on_cpu else _H100
    basis = f"assumed for {'this CPU' if on_cpu else 'an H100'}; run eps check-model"
    weights = max(sizes.weights, _FEWEST_WEIGHTS[on_cpu])
    generation, prompts = (Speed(rate / weights, basis) for rate in rates)
    return Speeds(generation, prompts)
