import sys
from dataclasses import asdict

import torch

from eps_dagster.cli.terminal import print_table, say, warn
from eps_dagster.core import Workspace
from eps_dagster.engine.logits_only import LogitsOnlyEngine
from eps_dagster.engine.parity import FULL, SHORT, check_parity
from eps_dagster.engine.speed import measure_rates
from eps_dagster.errors import Halted
from eps_dagster.inference.model_host import load, parity_text
from eps_dagster.inputs.models import Model, ModelSettings, Pins
from eps_dagster.inputs.study_file import from_options


def check_model(reference: str, options: dict[str, str | None]) -> None:
    workspace = Workspace.current()
    store = workspace.store  # one of a newer format is refused before any download
    model = _model(workspace, reference, {k: v for k, v in options.items() if v is not None})
    print(f"Loading {model.settings.id} in {model.settings.dtype}.", file=sys.stderr)
    engine = load(model)
    about = engine.describe()
    is_cuda = about["device"].startswith("cuda")
    device = torch.cuda.get_device_name(about["device"]) if is_cuda else "the CPU"
    say(f"{model.settings.id} takes the {about['path']} path on {device} ({about['kernels']}).")
    if "note" in about:
        warn(about["note"])
    if isinstance(engine, LogitsOnlyEngine):
        say("Parity FAILED at load, on every path.")
        raise Halted("To generate, edit or read states, choose another model under `model`.")

    parity = check_parity(engine, FULL if is_cuda else SHORT, parity_text(model))
    rows = []
    for each in parity.measures:
        errors = (f"{error:.2g}" for error in (each.error, each.plain_error, each.limit))
        rows.append([each.name, *errors, "passed" if each.passed else "FAILED"])
    say()
    print_table(["against float32", "our error", "transformers' own", "limit", "outcome"], rows)
    say()
    if not parity.passed:
        advice = "Choose another model" if about["path"] == "general" else "Set `path: general`"
        raise Halted(f"The engine does not match transformers. {advice} under `model`.")

    rates = measure_rates(engine)
    store.write_speed(model.engine_identity, asdict(rates) | {"device": device})
    say(
        f"{rates.tokens_per_s:,.0f} tokens/s of answers, and {rates.prompt_tokens_per_s:,.0f} of "
        "prompts. `eps plan` now uses these speeds."
    )


def _model(workspace: Workspace, reference: str, options: dict[str, str]) -> Model:
    path = workspace.root / reference
    if path.is_file() or (reference in workspace.known() and not path.is_dir()):
        study = workspace.find(reference)
        study.require_one_model("check-model")
        settings = from_options(ModelSettings, study.model.model_dump() | options)
        return study.pins(workspace.store, persist=False).model(settings)
    settings = from_options(ModelSettings, {"id": reference, **options})
    return Pins(workspace.store, "", workspace.root, persist=False).model(settings)
