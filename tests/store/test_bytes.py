"""What is written and hashed in a fast way is what the plain way gives."""

import hashlib

import numpy as np
import pytest
from safetensors.numpy import save

from eps_dagster.engine.checkpoint import resolve_folder
from eps_dagster.hashing import digest
from eps_dagster.inference.rollouts import _compact
from eps_dagster.store.store import Store


@pytest.mark.parametrize(
    "dtype", ["float16", "float32", "float64", "int64", "uint8", "bool", ">f4"]
)
@pytest.mark.parametrize("shape", [(0, 3), (7,), (11, 2, 300)])
def test_an_array_is_stored_in_the_bytes_that_safetensors_writes(tmp_path, dtype, shape):
    array = np.random.default_rng(0).uniform(0, 99, shape).astype(dtype).T
    stored, expected = Store(tmp_path).put("a", array), save({"array": array.copy()})
    assert (tmp_path / stored.path).read_bytes() == expected
    assert (stored.sha256, stored.size) == (hashlib.sha256(expected).hexdigest(), len(expected))


@pytest.mark.parametrize(("value", "dtype"), [(-65504, np.float16), (-7e4, np.float32)])
def test_answer_states_are_halved_unless_any_one_would_overflow(value, dtype):
    states = np.random.default_rng(0).normal(size=(19, 2, 3)).astype(np.float32)
    states[17, 1, 2] = value
    np.testing.assert_array_equal(_compact(list(states)), states.astype(dtype), strict=True)


def test_a_folder_of_weights_is_known_by_each_files_name_and_hash(tmp_path):
    files = {"config.json": b"{}"} | {f"model-{n}.safetensors": bytes([n]) * 99 for n in range(20)}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    hashes = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    assert resolve_folder(tmp_path, tmp_path / "memo").digest == digest(hashes)
