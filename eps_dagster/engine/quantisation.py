"""Tell from a checkpoint's small files whether transformers would read its weights as meant."""

import json
import re
from pathlib import Path
from typing import Any

from eps_dagster.errors import InputError, first_line

USE_THE_ORIGINAL = "Use the unquantised model that it was made from."
QUANTISED_TENSOR = re.compile(r"\.(weight_scale\w*|weight_packed|qweight)$")
_SIDE_FILES = ("hf_quant_config.json", "quantize_config.json", "quant_config.json")
# Otherwise these run on kernels from the Hub, whose results depend on the device.
_DEQUANTISED = ("fp8", "mxfp8", "mxfp4")


def require_known_format(folder: Path, name: str) -> None:
    """Raise `InputError` if transformers would take quantised weights for plain ones."""
    if declared := _declared(folder):
        from transformers.quantizers.auto import AUTO_QUANTIZATION_CONFIG_MAPPING

        if _method(declared) in ("bitsandbytes", *AUTO_QUANTIZATION_CONFIG_MAPPING):
            return
        sign = f"its config.json has the quant_method {declared.get('quant_method')!r}"
    else:
        tensors = read_json_mapping(folder / "model.safetensors.index.json").get("weight_map") or ()
        files = (file for file in _SIDE_FILES if (folder / file).is_file())
        if not (found := next(files, None) or next(filter(QUANTISED_TENSOR.search, tensors), None)):
            return
        sign = f"it has {found}, but no quantization_config"
    raise InputError(
        f"{name} is quantised in a format that transformers does not know ({sign}), so its "
        f"weights would be misread. {USE_THE_ORIGINAL}"
    )


def quantisation_options(folder: Path, name: str) -> dict[str, Any]:
    """Return the arguments that `from_pretrained` needs for the checkpoint's format. Raise
    `InputError` if this machine cannot load that format."""
    require_known_format(folder, name)
    if not (declared := _declared(folder)):
        return {}
    from transformers.quantizers.auto import AutoHfQuantizer

    from eps_dagster.engine.quiet import quietly

    method = _method(declared)
    wanted = declared | ({"dequantize": True} if method in _DEQUANTISED else {})
    try:
        with quietly():
            quantiser = AutoHfQuantizer.from_config(wanted, pre_quantized=True)
            quantiser.validate_environment(device_map=None, weights_only=True)
    except Exception as error:  # each format's own library may fail in its own way
        raise InputError(
            f"{name} is quantised with {method}, which transformers cannot load here "
            f"({first_line(error)}). {USE_THE_ORIGINAL}"
        ) from error
    return {"quantization_config": quantiser.quantization_config} if method in _DEQUANTISED else {}


def _declared(folder: Path) -> dict[str, Any]:
    config = read_json_mapping(folder / "config.json")
    text = _mapping(config.get("text_config"))
    return _mapping(config.get("quantization_config") or text.get("quantization_config"))


def _method(declared: dict[str, Any]) -> str:
    is_bitsandbytes = declared.get("load_in_4bit") or declared.get("load_in_8bit")
    return "bitsandbytes" if is_bitsandbytes else str(declared.get("quant_method"))


def read_json_mapping(path: Path) -> dict[str, Any]:
    try:
        return _mapping(json.loads(path.read_bytes()))
    except (OSError, ValueError):
        return {}  # whoever needs the file says what is wrong with it


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
