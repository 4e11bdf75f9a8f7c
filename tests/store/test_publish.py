"""A study goes to a stand-in for the Hub, or to a folder, and comes back whole."""

import csv
import hashlib
import json
import shutil

import pytest

from eps_dagster.publishing import upload
from eps_dagster.store.manifest import Manifest
from tests.coupling import studies as coupling
from tests.invariance import planted as invariance
from tests.order import planted as order
from tests.support.hub_server import TOKEN, Repository
from tests.support.keeping import computed, due, elsewhere, files_under, tables, write_small
from tests.support.studies import bank_rows, write_csv


def ok(outcome):
    assert outcome.status == 0, outcome.err
    return outcome.out


def test_to_the_hub_and_back_under_another_name(done, hub, tmp_path_factory):
    assert "in the private data set me/tone" in ok(done.eps("publish", "tone", "me/tone/first"))
    repository, rows = hub.repositories["me/tone"], tables(done)
    assert repository.is_private
    for path, data in repository.files.items():
        for private in (str(done.root), str(done.model.parent), TOKEN):
            assert private.encode() not in data, path
    card = repository.files["first/README.md"].decode()
    assert "eps import hf://datasets/me/tone/first" in card
    assert "anchors.seed 42" in card and "| voice | ce |" in card

    with elsewhere(tmp_path_factory.mktemp("reader")) as reader:
        ok(reader.eps("import", "hf://datasets/me/tone/first", "--name", "theirs"))
        assert (tables(reader, "theirs"), due(reader, "theirs")) == (rows, {})
        assert reader.sql("select distinct study from units") == [("theirs",)]
        assert "SUPERSEDED" not in ok(reader.eps("lineage", "theirs/figures"))
        assert "The results are whole" in ok(reader.eps("verify"))
        assert "nothing to remove" in ok(reader.eps("prune"))
        ok(reader.eps("compare", "theirs@1", "theirs"))
        assert "is in use" in reader.eps("import", "me/tone/first", "--name", "Theirs").err

        study = reader.study("theirs").file.path
        study.write_text(study.read_text().replace("min_pairs: 3", "min_pairs: 4"))
        assert "grid" not in (again := computed(reader.build("theirs", until=None)))
        assert again["stats_json"] == 1


@pytest.mark.parametrize(
    "address", ["me/tone/first", pytest.param("me/tone", marks=pytest.mark.slow)]
)
def test_what_lies_beside_a_publication_is_never_listed(done, hub, tmp_path_factory, address):
    hub.repositories["me/tone"] = Repository(is_private=True)
    hub.repositories["me/tone"].commit({"other/unrelated": b"", "first/other/unrelated": b""})

    ok(done.eps("publish", "tone", address))
    with elsewhere(tmp_path_factory.mktemp("reader")) as reader:
        ok(reader.eps("import", address))

    assert hub.listed and not [path for path in hub.listed if "unrelated" in path]


def test_an_upload_that_stops_goes_on_and_shows_no_half_study(done, hub, monkeypatch):
    monkeypatch.setattr(upload, "COMMIT_FILES", 10)
    hub.commits_left = 2
    stopped = done.eps("publish", "tone", "me/tone")
    assert stopped.status == 1 and "Publish again" in stopped.err
    assert len(hub.received) == 20 and all(path.startswith("objects/") for path in hub.received)
    hub.commits_left = None
    ok(done.eps("publish", "tone", "me/tone"))
    assert len(hub.received) == len(set(hub.received))
    assert "of which 0 were sent" in ok(done.eps("publish", "tone", "me/tone"))


@pytest.mark.parametrize("suffix", [".parquet", "manifests.jsonl"])
def test_a_file_that_arrives_altered_is_named_and_sent_again(done, hub, suffix):
    hub.mangle = lambda path, data: data[::-1] if path.endswith(suffix) else data
    outcome = done.eps("publish", "tone", "me/tone")
    assert outcome.status == 1 and suffix in outcome.err and "hash is not ours" in outcome.err
    hub.mangle, hub.received = lambda path, data: data, []
    ok(done.eps("publish", "tone", "me/tone"))
    assert any(path.endswith(suffix) for path in hub.received)
    assert not any(path.endswith(".safetensors") for path in hub.received)


@pytest.mark.slow
def test_a_new_version_replaces_the_old_one_and_nothing_else(done, hub):
    ok(done.eps("publish", "tone", "me/tone"))
    repository = hub.repositories["me/tone"]
    repository.commit(repository.files | {"results/notes.txt": b"mine"})
    removed = done.store.current("tone", "bank", "voice").files["contexts"].path
    rows = [row | {"user": row["user"].replace("Tea", "Milk")} for row in bank_rows()[:9]]
    write_small(done, rows=rows)
    assert "(bank: bank changed)" in done.eps("publish", "tone", "me/tone").err
    done.build(until=None)
    ok(done.eps("publish", "tone", "me/tone"))
    assert removed not in repository.files and "results/notes.txt" in repository.files


def test_where_it_must_not_write(done, hub, monkeypatch):
    hub.repositories = {"me/open": Repository(False), "me/other": Repository(True)}
    hub.repositories["me/other"].commit({"README.md": b"Mine"})
    assert "add --public" in done.eps("publish", "tone", "me/open").err
    assert "has a README.md of its own" in done.eps("publish", "tone", "me/other").err
    assert done.eps("publish", "tone", "me/new/../up").status == 2
    with monkeypatch.context() as patch:
        patch.setenv("HF_TOKEN", "wrong")
        assert "hf auth login" in done.eps("publish", "tone", "me/new").err
    assert hub.received == []
    assert "public data set" in ok(done.eps("publish", "tone", "me/new", "--public"))
    write_small(done, "twin")
    done.build("twin", until=None)
    assert "holds the study tone" in done.eps("publish", "twin", "me/new", "--public").err


@pytest.mark.parametrize(
    ("comment", "message"),
    [
        ("sk-ant-" + "x" * 90, "looks like a key"),
        ("a-key-of-no-known-form", "looks like a key"),
        ("{root}/notes.txt", "holds the local path"),
    ],
)
def test_a_leak_in_a_file_stops_it(done, monkeypatch, comment, message):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "a-key-of-no-known-form")
    path = done.study().file.path
    path.write_text(f"# {comment.format(root=done.root)}\n{path.read_text()}")
    outcome = done.eps("publish", "tone", "--out", "out")
    assert "study/tone.yaml" in outcome.err and message in outcome.err
    assert "no-known-form" not in outcome.err and not (done.root / "out").exists()


def with_notes(rows):
    return [{"my notes": "Keep this\nto ourselves."} | row for row in rows]


def patching_with_notes(lab):
    write_small(lab, rows=with_notes(bank_rows()))
    return "tone", "bank", ["tone.csv"]


def published_bank_with_notes(lab):
    contexts = {
        f"{value}{at}": {"cell": "instr_format", "value_id": value, "carrier": at, "user": f"{at}?"}
        | {"system": f"Be {value}."}
        for value in ("v1", "v2")
        for at in "xy"
    }
    pairs = with_notes(
        [{"pair_id": at, "cell": "instr_format", "a": f"v1{at}", "b": f"v2{at}"} for at in "xy"]
    )
    folder = write_small(lab, bank="bank.json", arms=["steered"]).parent
    (folder / "bank.json").write_text(json.dumps({"contexts": contexts, "pairs": pairs}))
    return "tone", "bank", ["bank.json"]


def order_with_notes(lab):
    order.write_order(lab, rows=with_notes(order.questions(4, 4)))
    return "order", "order_items", ["order.csv"]


def invariance_with_notes(lab):
    invariance.write_study(lab, rows=with_notes(invariance.story_rows()), ratings="rated.csv")
    rated = with_notes([{"variant_id": "v-1", "equivalent": "yes"}])
    write_csv(lab.workspace.studies_folder / "rated.csv", rated)
    return "moral", "invariance_stories", ["moral.csv", "rated.csv"]


def coupling_with_notes(lab):
    coupling.write(lab)
    tables = lab.study("pairs").source_files()[1:]
    for path in tables:
        if path.suffix == ".csv":
            write_csv(path, with_notes(csv.DictReader(path.read_text().splitlines(True))))
        else:
            coupling.write_lines(path, with_notes(map(json.loads, path.read_text().splitlines())))
    return "pairs", "coupling_corpus", [f"coupling-data/{path.name}" for path in tables]


@pytest.mark.parametrize(
    "write",
    [
        patching_with_notes,
        published_bank_with_notes,
        order_with_notes,
        invariance_with_notes,
        coupling_with_notes,
    ],
)
def test_columns_that_no_step_reads_stay_behind(lab, write, tmp_path_factory):
    name, asset, trimmed = write(lab)
    lab.build(name, until=asset)
    said = ok(lab.eps("publish", name, "--out", "out", "--unfinished"))
    rows, left = tables(lab, name), due(lab, name)

    for file in trimmed:
        assert f"Left out of {file}, since no step reads it: `my notes`" in said
    assert not any(b"ourselves" in data for data in files_under(lab.root / "out").values())
    for _ in range(2):  # a reader may publish it in turn
        given = lab.root / "out"
        with elsewhere(tmp_path_factory.mktemp("reader")) as lab:
            ok(lab.eps("import", given))
            assert (tables(lab, name), due(lab, name)) == (rows, left)
            assert "Left out" not in ok(lab.eps("publish", name, "--out", "out", "--unfinished"))


def test_a_published_table_stands_for_its_original_until_it_is_edited(lab, tmp_path_factory):
    lab.build(*order_with_notes(lab)[:2])
    rows = tables(lab, "order")
    ok(lab.eps("publish", "order", "--out", "out", "--unfinished"))
    with elsewhere(tmp_path_factory.mktemp("reader")) as reader:
        ok(reader.eps("import", lab.root / "out"))
        shutil.rmtree(reader.store.root / "objects")
        assert computed(reader.build("order", until="order_items")) == {"order_items": 1}
        assert tables(reader, "order") == rows  # which name each question's line
        table = reader.root / "studies/order/order.csv"
        table.write_text(table.read_text().replace("Qsure0", "Another"))
        assert due(reader, "order")["order_items/all"] == "ready"


def test_a_key_in_a_table_stops_it(lab):
    write_small(lab, rows=[row | {"user": f"{row['user']} {TOKEN}"} for row in bank_rows()])
    lab.build(until="bank")
    outcome = lab.eps("publish", "tone", "--out", "out", "--unfinished")
    reported = lab.eps("report", "tone", "--out", "site", "--stale")
    assert "contexts of bank/voice holds what looks like a key" in outcome.err
    assert reported.status == 2 and "holds what looks like a key" in reported.err
    assert not (lab.root / "site").exists()


def test_a_key_on_a_page_stops_a_report(lab):
    write_small(lab, description=TOKEN)
    lab.build(until="bank")
    outcome = lab.eps("report", "tone", "--out", "site", "--stale")
    assert "No report was written: index.html holds what looks like a key" in outcome.err
    assert files_under(lab.root / "site") == {}


def test_an_altered_object_is_not_published(done):
    path = done.store.shard(done.store.all_current("tone", "grid")[0]).path("answer_states")
    path.write_bytes(path.read_bytes()[::-1])
    assert "eps verify" in done.eps("publish", "tone", "--out", "out").err


def test_files_outside_the_studys_folder_come_along(done, tmp_path_factory):
    outside = tmp_path_factory.mktemp("private-project") / "bank.csv"
    write_small(done, bank=str(outside), description="<img src=x> [a](https://b) | c")
    shutil.move(done.root / "studies" / "tone.csv", outside)
    ok(done.eps("publish", "tone", "--out", "out"))
    files = files_under(done.root / "out")
    assert not any(b"private-project" in data for data in files.values())
    assert r"\<img src=x\> \[a\](https:\//b) \| c" in files["README.md"].decode()
    with elsewhere(tmp_path_factory.mktemp("reader")) as reader:
        ok(reader.eps("import", done.root / "out"))
        assert due(reader) == {}


def with_manifest(folder, change):
    """A publication whose hashes all agree, with one more current manifest."""
    contents = json.loads((folder / "eps-study.json").read_text())
    lines = (folder / "manifests.jsonl").read_text().splitlines()
    change(stored := json.loads(lines[0]))
    contents["current"].append(Manifest.model_validate(stored).id)
    with_file(folder, "manifests.jsonl", "\n".join([*lines, json.dumps(stored)]), contents)


def with_file(folder, name, text, contents=None, **changes):
    contents = contents or json.loads((folder / "eps-study.json").read_text())
    (folder / name).write_text(text)
    contents["files"][name] = hashlib.sha256(text.encode()).hexdigest()
    (folder / "eps-study.json").write_text(json.dumps(contents | changes))


def with_outside_bank(folder):
    text = (folder / "study/tone.yaml").read_text()
    outside = folder.parent / "studies" / "tone.csv"
    with_file(folder, "study/tone.yaml", text.replace("bank: tone.csv", f"bank: {outside}"))


def reverse(path):
    path.write_bytes(path.read_bytes()[::-1])


TAMPERED = {
    "not the file that was published": [
        lambda folder: reverse(next(folder.glob("objects/*/*.parquet"))),
        lambda folder: next(folder.glob("objects/*/*.safetensors")).unlink(),
        lambda folder: reverse(folder / "study/tone.csv"),
        lambda folder: reverse(folder / "manifests.jsonl"),
    ],
    "no name that a store may hold": [
        lambda folder: with_manifest(folder, lambda m: m.update(asset="../../up")),
        lambda folder: with_manifest(folder, lambda m: m.update(partition="../../up")),
        lambda folder: with_manifest(folder, lambda m: m.update(labels=["../../up"])),
        lambda folder: with_manifest(folder, lambda m: m["files"]["cell"].update(path="../up")),
        lambda folder: with_manifest(
            folder, lambda m: m["files"].update({'a"': m["files"]["cell"]})
        ),
    ],
    "not a plain path": [
        lambda folder: with_file(folder, "study/../../up", "text"),
        lambda folder: with_file(folder, "a", "", study_file=".."),
    ],
    "is said to be": [lambda folder: with_manifest(folder, lambda m: m.update(study="yours"))],
    "lacks the manifest": [lambda folder: with_file(folder, "manifests.jsonl", "")],
    "not published with it": [with_outside_bank],
    "Upgrade eps-dagster": [lambda folder: with_file(folder, "a", "", version=2)],
    "cannot be read": [lambda folder: reverse(folder / "eps-study.json")],
}


def test_a_publication_is_not_trusted(done, tmp_path_factory):
    ok(done.eps("publish", "tone", "--out", "out"))
    cases = [(message, change) for message, changes in TAMPERED.items() for change in changes]
    for number, (message, change) in enumerate(cases):
        change(folder := shutil.copytree(done.root / "out", done.root / f"out-{number}"))
        with elsewhere(tmp_path_factory.mktemp("reader")) as reader:
            outcome = reader.eps("import", folder)
            assert outcome.status == 2 and message in outcome.err, (number, outcome.err)
            assert files_under(reader.root) == {}
