import json
import os

import numpy as np
import pyarrow as pa
import pytest

from eps_dagster.errors import InputError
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
