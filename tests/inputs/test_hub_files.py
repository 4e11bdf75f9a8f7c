"""Data files come from the Hub by way of their own folders alone."""

from types import SimpleNamespace

import pytest
from huggingface_hub import constants

from eps_dagster.errors import InputError
from eps_dagster.extend import DataFiles, Shape, TableSource
from eps_dagster.inputs.models import Pins
from eps_dagster.store import Store
from tests.support.hub_server import Repository, loopback_hub

FILES = ["top.csv", "data/a-0.csv", "data/a-1.csv", "data/b.csv", "data/x/a-2.csv", "big/y/c.csv"]


@pytest.fixture
def hub(tmp_path):
    with loopback_hub(tmp_path / "cache") as hub:
        hub.repositories["a/b"] = Repository(is_private=False)
        hub.repositories["a/b"].commit({path: path.encode() for path in FILES})
        yield hub


@pytest.fixture
def read(tmp_path, hub):
    def read(path):
        file = SimpleNamespace(path=tmp_path / "a.yaml", place=lambda: "a.yaml")
        pins = Pins(Store(tmp_path / "store"), "a", tmp_path, persist=False)
        files = DataFiles(file, TableSource(file=f"hf://datasets/a/b/{path}"), Shape([]))
        return [table.path.read_text() for table in files.tables(pins, lambda warning: None)]

    return read


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("top.csv", ["top.csv"]),
        ("data/a-*.csv", ["data/a-0.csv", "data/a-1.csv"]),
        ("*/b.csv", ["data/b.csv"]),
        ("data/**/a-[12].csv", ["data/a-1.csv", "data/x/a-2.csv"]),
    ],
)
def test_only_the_folders_on_the_way_are_listed(hub, read, monkeypatch, path, expected):
    assert read(path) == expected
    assert "big/y/c.csv" not in hub.listed and set(hub.fetched) == set(expected)

    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert read(path) == expected


@pytest.mark.parametrize("path", ["data/z.csv", "absent/*.csv", "data"])
def test_a_path_without_files_is_named(read, path):
    with pytest.raises(InputError, match="a/b has no file"):
        read(path)


@pytest.mark.parametrize("path", ["data/a-*.csv", "*/a-0.csv"])
def test_offline_a_part_of_the_files_is_not_taken_for_all(read, monkeypatch, path):
    read("data/a-0.csv")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)

    with pytest.raises(InputError, match="could not be fetched"):
        read(path)
