"""Where the time of a whole `eps run` goes. The last line printed is JSON. In an empty folder:

python study_share.py prepare qwen3.5-9b    # the quickstart study, on random weights of that shape
python study_share.py run quickstart        # or any other study

python study_share.py prepare qwen3.5-9b --study qwen35-9b --cap 16    # all 39 cells
python study_share.py run qwen35-9b --fill-stage2

Time is inside the engine while any thread waits for its `generate`, `read` or `score`. Loading it,
with compiling and parity, is outside. An asset's time runs from the end of the one before.
"""

import argparse
import functools
import itertools
import json
import string
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
CONTROLS = ["<|im_start|>", "<|im_end|>"]
ENGINE_CALLS = ("generate", "read", "score")
TINY = {  # to rehearse on a CPU
    "model_type": "qwen3",
    "vocab_size": 4096,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 1,
    "num_key_value_heads": 1,
    "head_dim": 32,
    "initializer_range": 0.2,
}


def eps(*arguments: str) -> None:
    from eps_dagster.cli.launch import main

    sys.argv = ["eps", *arguments]
    try:
        main()
    except SystemExit as stop:
        if stop.code:
            raise


def prepare(shape: str, preset: str, cap: int, folder: Path) -> None:
    """A random model almost never draws its stop token, so every answer runs to `cap`."""
    import yaml
    from engine_models import SHAPES, random_model

    from eps_dagster.engine.loading import resolve_device

    eps("init", preset)
    path, SHAPES["tiny"] = Path(f"studies/{preset}.yaml"), TINY
    study = yaml.safe_load(path.read_text())
    model = random_model(shape, str(resolve_device("auto")))
    model.save_pretrained(folder, max_shard_size="5GB")  # as checkpoints are published
    text = "".join(each.read_text() for each in sorted(path.parent.rglob("*.*")))
    _tokenizer(text, model.config.vocab_size).save_pretrained(folder)
    for file in path.parent.glob("*/*.yaml"):
        bank = _with_coins(yaml.safe_load(file.read_text()), itertools.count())
        file.write_text(yaml.safe_dump(bank, sort_keys=False))
    study["model"] = {"id": str(folder.resolve())}
    study["draws"] = {"anchors": 10, "grid": 5}
    study["sampling"]["max_new_tokens"] = cap
    study["judge"] = {"kind": "rules"}
    study["stats"] = {"min_separation": 0.01}
    study["margin"] = {"enabled": False}  # which is the engine's work, and comes after the figures
    relaxed = ("coherence", "separation", "degeneracy")
    study["gates"] = {gate: {"on_fail": "warn"} for gate in relaxed}
    path.write_text(yaml.safe_dump(study, sort_keys=False))


def _with_coins(node: Any, numbers: Iterator[int]) -> Any:
    """Give every rubric a pattern that half of all random texts meet. With the bank's own, none
    would, and the analyses would have no pair to work on."""
    if not isinstance(node, dict):
        return node
    own = {key: _with_coins(value, numbers) for key, value in node.items() if key != "measure"}
    if node.keys() & {"descriptor", "pattern"}:
        own["pattern"] = f"^([^a-z]*[a-z]){{{next(numbers) % 12}}}[^a-z]*[a-l]"
    return own


def _tokenizer(text: str, size: int) -> Any:
    """Trained on `text`, and filled up with made-up words so that every token id can be decoded."""
    from tokenizers import ByteLevelBPETokenizer, Tokenizer
    from transformers import PreTrainedTokenizerFast

    trained = ByteLevelBPETokenizer()
    trained.train_from_iterator([text], size, 1, special_tokens=CONTROLS, show_progress=False)
    description = json.loads(trained.to_str())
    vocabulary = description["model"]["vocab"]
    words = itertools.product("Ġ", *[string.ascii_lowercase] * 4)  # Ġ stands for a space
    while len(vocabulary) < size:
        vocabulary.setdefault("".join(next(words)), len(vocabulary))
    backend = Tokenizer.from_str(json.dumps(description))
    return PreTrainedTokenizerFast(
        tokenizer_object=backend, chat_template=CHATML, eos_token=CONTROLS[1]
    )


class Stopwatch:
    """Seconds by name. A span inside another counts for the outer one alone."""

    def __init__(self) -> None:
        self.seconds: Counter[str] = Counter()
        self._depth = 0

    @contextmanager
    def span(self, name: str) -> Iterator[None]:
        start, self._depth = time.perf_counter(), self._depth + 1
        try:
            yield
        finally:
            self._depth -= 1
            self.seconds[name] += 0 if self._depth else time.perf_counter() - start

    def stream(self, name: str, method: Callable[..., Iterator[Any]]) -> Callable[..., Any]:
        """`method`, timed only while its caller waits for the next result."""

        def timed(*arguments: Any, **options: Any) -> Iterator[Any]:
            with self.span(name):
                results = iter(method(*arguments, **options))
            while True:
                with self.span(name):
                    result = next(results, None)
                if result is None:
                    return
                yield result

        return timed


class Timeline:
    """Print each stage as it ends, so that a run that is killed still tells."""

    def __init__(self, watch: Stopwatch) -> None:
        self.stages: dict[str, Counter[str]] = defaultdict(Counter)
        self._watch, self._before = watch, Counter[str]()
        self._start = self._last = time.perf_counter()
        self._cpu = time.thread_time()

    def end(self, stage: str) -> None:
        now, spans = time.perf_counter(), self._watch.seconds - self._before
        inside = sum(spans[name] for name in ENGINE_CALLS)
        self.stages[stage].update(inside_s=inside, outside_s=now - self._last - inside)
        line = (
            f"[{now - self._start:6.1f} s] {stage:<18} {now - self._last - inside:6.1f} s outside"
        )
        parts = (f", {name} {took:.1f}" for name, took in spans.items() if took >= 0.05)
        cpu, self._cpu = time.thread_time() - self._cpu, time.thread_time()
        print(f"{line}{''.join(parts)} ({cpu:.1f} CPU-s in the main thread)", flush=True)
        self._last, self._before = now, self._watch.seconds.copy()


def fill_stage2() -> None:
    """Select as many units as the study allows. On random weights, none would pass the test."""
    from eps_dagster.kinds.patching.stage2 import selection_steps

    select = selection_steps.select_units

    def first_units(*arguments: Any) -> list[dict[str, Any]]:
        rows = select(*arguments)
        tested = [row for row in rows if row["p_iut"] is not None][: arguments[-1]]
        return [row | {"is_selected": row in tested} for row in rows]

    selection_steps.select_units = first_units


def run(study: str, fills_stage2: bool) -> dict[str, Any]:
    timeline = Timeline(watch := Stopwatch())
    from eps_dagster.assets.orchestration.driver import Driver
    from eps_dagster.core.workspace import Workspace
    from eps_dagster.inference.model_host import ModelHost

    if fills_stage2:
        fill_stage2()
    find_engine, launch = ModelHost.engine, Driver._launch

    def timed_engine(*arguments: Any) -> Any:
        with watch.span("load"):
            engine = find_engine(*arguments)
        for name in set(ENGINE_CALLS) - vars(engine).keys():
            setattr(engine, name, watch.stream(name, getattr(engine, name)))
        return engine

    @functools.wraps(launch)
    def timed_launch(driver: Driver, builds: Any, due: Any, **options: Any) -> None:
        if not timeline.stages:
            timeline.end("(start)")
        try:
            launch(driver, builds, due, **options)
        finally:
            timeline.end(due[0].asset)

    ModelHost.engine, Driver._launch = timed_engine, timed_launch
    eps("run", study)
    timeline.end("(findings)")

    workspace = Workspace.current()
    manifests = workspace.store.all_current(workspace.find(study).name)
    stages = timeline.stages
    inside, outside = (sum(s[side] for s in stages.values()) for side in ("inside_s", "outside_s"))
    return {
        "total_s": round(inside + outside, 1),
        "inside_s": round(inside, 1),
        "outside_s": round(outside, 1),
        **{f"{name}_s": round(seconds, 1) for name, seconds in watch.seconds.items()},
        "partitions": len(manifests),
        "rollouts": sum(manifest.details.get("generated", 0) for manifest in manifests),
        "tokens": sum(manifest.details.get("generated_tokens", 0) for manifest in manifests),
        "by_asset": {
            name: {k: round(s, 1) for k, s in own.items()} for name, own in stages.items()
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("action", choices=("prepare", "run"))
    parser.add_argument("name", help="a shape to prepare, such as `tiny`, or a study to run")
    parser.add_argument("--study", default="quickstart", help="the patching preset to prepare")
    parser.add_argument("--cap", type=int, default=384, help="the prepared study's answer length")
    parser.add_argument("--weights", type=Path, default=Path("model"), help="a folder to save in")
    parser.add_argument("--fill-stage2", action="store_true", help=fill_stage2.__doc__)
    arguments = parser.parse_args()
    if arguments.action == "prepare":
        prepare(arguments.name, arguments.study, arguments.cap, arguments.weights)
    else:
        print(json.dumps(run(arguments.name, arguments.fill_stage2)))


if __name__ == "__main__":
    main()
