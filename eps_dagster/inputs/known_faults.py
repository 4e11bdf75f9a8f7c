"""Recognise the stored results that version 0.1.0 computed wrongly, so that none is current or is
reused. Their fingerprints are those of sound results, so the model's files must tell."""

import re

from eps_dagster.engine.checkpoint import Checkpoint
from eps_dagster.store import Manifest

FAULTY_VERSION = "0.1.0"
_WITHOUT_ATTENTION_CAP = re.compile(r"5\.(1[7-9]|20)\.")  # versions of transformers
_TIED_MODULES = ("lm_head", "model.embed_tokens", "transformer.wte", "transformer.word_embeddings")


def known_fault(
    manifest: Manifest, checkpoint: Checkpoint, adapter: Checkpoint | None
) -> str | None:
    """The manifest is one of `FAULTY_VERSION`, and ran this model. On a machine that lacks the
    model's files no fault is known, but neither can anything be built on the results."""
    drops_cap = _WITHOUT_ATTENTION_CAP.match(manifest.origin.packages.get("transformers", ""))
    if drops_cap and checkpoint.local_text_config().get("model_type") == "gemma2":
        return "it was computed without Gemma 2's attention cap"
    if adapter and _adapts_tied(adapter) and _is_tied(checkpoint):
        return "its adapter was merged into both the embedding and the output layer"
    return None


def _is_tied(checkpoint: Checkpoint) -> bool:
    """Transformers leaves the key out where it is true."""
    config = checkpoint.local_text_config()
    return bool(config and config.get("tie_word_embeddings", True))


def _adapts_tied(adapter: Checkpoint) -> bool:
    """Match as peft does: a string is a pattern, and a list has the ends of names."""
    targets = adapter.local_json("adapter_config.json").get("target_modules") or ()
    if isinstance(targets, str):
        return any(re.fullmatch(targets, name) for name in _TIED_MODULES)
    ends = {name.rpartition(".")[2] for name in _TIED_MODULES}
    return any(target.rpartition(".")[2] in ends for target in targets)
