"""Test reading stories from the Hub, and publishing results to it."""

import pytest

from tests.invariance.planted import build
from tests.support.hub_server import Repository, loopback_hub
from tests.support.keeping import due, elsewhere, tables
from tests.support.studies import write_csv


@pytest.fixture
def hub(tmp_path_factory):
    with loopback_hub(tmp_path_factory.mktemp("cache")) as hub:
        yield hub


def test_the_full_preset_samples_the_published_sizes_of_short_stories(empty, hub):
    files = {"README.md": b"A stand-in with the layout of ETHICS."}
    for split in ("train", "test", "test_hard"):
        rows = [
            {"label": n % 2, "input": f"{split} {n}" + "\nand on" * (n < 99)}
            | {"is_short": n >= 99, "edited": False}
            for n in range(800)
        ]
        table = write_csv(empty.root / "rows.csv", rows)
        files[f"data/commonsense/{split}.csv"] = table.read_bytes()
    hub.repositories["hendrycks/ethics"] = Repository(is_private=False)
    hub.repositories["hendrycks/ethics"].commit(files)
    build(empty, "invariance-ethics", until="invariance_stories")
    query = "select split, count(*), bool_or(text like '%and on') from invariance_stories"
    assert sorted(empty.sql(f"{query} group by split")) == [
        ("test", 211, False),
        ("test_hard", 170, False),
        ("train", 666, False),
    ]


@pytest.mark.slow
def test_a_published_study_comes_back_up_to_date(done, hub, tmp_path_factory):
    build(done, until="figures")
    outcome = done.eps("publish", "moral", "me/moral")
    assert outcome.status == 0, outcome.err
    with elsewhere(tmp_path_factory.mktemp("reader")) as reader:
        assert reader.eps("import", "me/moral", "--name", "theirs").status == 0
        assert (tables(reader, "theirs"), due(reader, "theirs")) == (tables(done, "moral"), {})
