import hashlib
import json
import os

import numpy as np
import pyarrow as pa
import pytest
from safetensors.numpy import save

from eps_dagster.engine.checkpoint import resolve_folder
from eps_dagster.errors import InputError
from eps_dagster.hashing import digest
from eps_dagster.inference.rollouts import _compact
from eps_dagster.store.objects import write_atomically
from eps_dagster.store.shard import Shard
from eps_dagster.store.store import FORMAT_VERSION, Store
from tests.support.studies import bank_rows


def test_a_table_is_known_by_its_rows_and_not_by_its_bytes(tmp_path):
    table, store = pa.table({"x": [1, 2]}), Store(tmp_path)
    plain = store.put("t", table)
    relabelled = store.put("t", table.replace_schema_metadata({"writer": "another"}))
    assert plain.sha256 != relabelled.sha256
    assert plain.content == relabelled.content != store.put("t", pa.table({"x": [2, 1]})).content


def test_rows_of_an_array_are_read_in_the_order_asked(tmp_path):
    array = np.arange(24, dtype=np.float16).reshape(4, 2, 3)
    shard = Shard(tmp_path, {"a": Store(tmp_path).put("a", array)})
    np.testing.assert_array_equal(shard.array("a", [3, 0]), array[[3, 0]])


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int64", "uint8", "bool"])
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


def test_a_failed_write_leaves_the_old_file_and_no_scratch(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError("No space left on device")

    write_atomically(tmp_path / "pointer", b"old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        write_atomically(tmp_path / "pointer", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "format.json").write_text(json.dumps({"version": FORMAT_VERSION + 1}))
    with pytest.raises(InputError, match="Upgrade eps-dagster"):
        Store(tmp_path)


def test_superseded_lineage_still_resolves_with_its_donor_edges(lab):
    lab.write()
    lab.build()
    old = lab.store.current("tone", "grid", "voice__ce__crosstype")
    lab.write(rows=[row | {"user": row["user"] + "!"} for row in bank_rows()])
    lab.build()
    store = lab.store
    assert store.current("tone", "grid", old.partition).id != old.id
    parents = [store.manifest(parent.manifest) for parent in store.manifest(old.id).parents]
    assert all(map(store.is_intact, parents))
    assert {m.partition for m in parents if m.asset == "vc_bank"} == {"voice", "pet"}
