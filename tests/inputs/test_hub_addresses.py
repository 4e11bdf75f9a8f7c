"""The text of an address on the Hub is part of fingerprints."""

from types import SimpleNamespace

import pytest

from eps_dagster.errors import InputError
from eps_dagster.extend import DataFiles, Shape, TableSource
from eps_dagster.inputs.hub import Address


def data_files(folder, address):
    file = SimpleNamespace(path=folder / "a.yaml", place=lambda: "a.yaml")
    return DataFiles(file, TableSource(file=address), Shape([]))


@pytest.mark.parametrize("path", ["c.csv", "ARC/test-*.parquet", "é f/.g", "c//d/", "/c", "c@d"])
@pytest.mark.parametrize("revision", ["", "@main"])
def test_an_identity_keeps_the_path_as_typed(tmp_path, revision, path):
    pins = SimpleNamespace(data_commit=lambda key, _: {f"a/b{revision or '@'}": "commit"}[key])
    files = data_files(tmp_path, f"hf://datasets/a/b{revision}/{path}")
    assert files.identity(pins) == f"hf://datasets/a/b@commit/{path}"


@pytest.mark.parametrize("address", ["a/b/c.csv", "hf://datasets/a/b", "hf://datasets/a/b/"])
def test_data_on_the_hub_needs_the_scheme_and_a_path(tmp_path, address):
    with pytest.raises(InputError, match="there is no file"):
        data_files(tmp_path, address)


def test_a_publication_has_a_folder_with_plain_names():
    assert Address.parse("a/b@main/c/d/") == Address("a/b", "main", "c/d")
    for text in ("a", "é/b", "a/b/..", "a/b//c", "a/b/*", "a/b/c d"):
        assert Address.parse(text) is None
