"""Where the time of a whole `eps run` goes. The last line printed is JSON. In an empty folder:

python study_share.py prepare qwen3.5-9b    # the quickstart study, on random weights of that shape
python study_share.py run quickstart        # or any other study
"""

import argparse
import functools
import itertools
import json
import string
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
CONTROLS = ["<|im_start|>", "<|im_end|>"]


def eps(*arguments: str) -> None:
    from eps_dagster.cli.launch import main

    sys.argv = ["eps", *arguments]
    try:
        main()
    except SystemExit as stop:
        if stop.code:
            raise


def prepare(shape: str, cap: int) -> None:
    """A random model almost never draws its stop token, so every answer runs to `cap`."""
    import yaml
    from engine_models import random_model

    from eps_dagster.engine.loading import resolve_device

    eps("init", "quickstart")
    path, folder = Path("studies/quickstart.yaml"), Path("model").resolve()
    study = yaml.safe_load(path.read_text())
    model = random_model(shape, str(resolve_device("auto")))
    model.save_pretrained(folder)
    text = (path.parent / study["bank"]).read_text()
    _tokenizer(text, model.config.vocab_size).save_pretrained(folder)
    study["model"] = {"id": str(folder), "dtype": "bfloat16"}
    study["draws"] = {"anchors": 10, "grid": 5}
    study["sampling"]["max_new_tokens"] = cap
    study["gates"] = {"coherence": {"on_fail": "warn"}, "separation": {"on_fail": "warn"}}
    path.write_text(yaml.safe_dump(study, sort_keys=False))


def _tokenizer(text: str, size: int) -> Any:
    """Trained on `text`, and filled up with made-up words so that every token id can be decoded."""
    from tokenizers import ByteLevelBPETokenizer, Tokenizer
    from transformers import PreTrainedTokenizerFast

    trained = ByteLevelBPETokenizer()
    trained.train_from_iterator([text], special_tokens=CONTROLS, show_progress=False)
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

        @functools.wraps(method)
        def timed(*arguments: Any) -> Iterator[Any]:
            results = method(*arguments)
            while True:
                with self.span(name):
                    result = next(results, None)
                if result is None:
                    return
                yield result

        return timed


def run(study: str) -> dict[str, Any]:
    watch, start = Stopwatch(), time.perf_counter()
    with watch.span("import_torch_s"):
        from eps_dagster.engine.continuous.engine import ContinuousEngine
        from eps_dagster.engine.static import StaticEngine
    from eps_dagster.core.workspace import Workspace
    from eps_dagster.inference import model_host

    model_host.load = watch.span("load_s")(model_host.load)
    model_host.require_parity = watch.span("compile_and_parity_s")(model_host.require_parity)
    for engine in (ContinuousEngine, StaticEngine):
        engine.generate = watch.stream("generate_s", engine.generate)
        engine.read = watch.stream("read_s", engine.read)
    eps("run", study)
    total = time.perf_counter() - start

    workspace = Workspace.current()
    manifests = workspace.store.all_current(workspace.find(study).name)
    inside = watch.seconds["generate_s"] + watch.seconds["read_s"]
    return {
        "total_s": total,
        **watch.seconds,
        "rest_s": total - watch.seconds.total(),
        "share_outside_engine": 1 - inside / total,
        "rollouts": sum(manifest.details.get("generated", 0) for manifest in manifests),
        "tokens": sum(manifest.details.get("generated_tokens", 0) for manifest in manifests),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("action", choices=("prepare", "run"))
    parser.add_argument("name", help="a shape to prepare, or a study to run")
    parser.add_argument("--cap", type=int, default=384, help="the prepared study's answer length")
    arguments = parser.parse_args()
    if arguments.action == "prepare":
        prepare(arguments.name, arguments.cap)
    else:
        print(json.dumps(run(arguments.name)))


if __name__ == "__main__":
    main()
