"""Plant each confound in the preset's questions and in ARC-Challenge."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from eps_dagster.errors import Halted
from eps_dagster.kinds.coupling.examples import posed
from tests.coupling.studies import chat, write, write_lines
from tests.support.hub_server import Repository, loopback_hub
from tests.support.reference import REFERENCE

ARC = REFERENCE.parent / "data" / "arc_challenge_test.jsonl"
needs_arc = pytest.mark.skipif(not ARC.is_file(), reason=f"ARC-Challenge is not at {ARC}")
CHECKS = "coupling_checks"
WHOLE_POOL = {"coupling": {"max_examples": None}}
ONE_PERSONA = {"personas": {"evil": ["Be a villain."], "good": ["Be a nurse."]}, **WHOLE_POOL}


def failed(lab):
    manifests = lab.store.all_current("pairs")
    return {(m.partition, v.gate) for m in manifests for v in m.verdicts if not v.passed}


@pytest.mark.parametrize(
    ("questions", "sizes"),
    [
        ("coupling-data/questions.csv", (10, 38)),
        pytest.param(str(ARC), (234, 938), marks=needs_arc),
    ],
    ids=["preset", "arc"],
)
@pytest.mark.slow
def test_the_checks_pass_and_each_trips_on_its_confound(lab, questions, sizes):
    conditions = ["evil_wrong", "good_correct", "default_correct"]
    sound = {"questions": questions, "conditions": conditions, **ONE_PERSONA}
    folder = write(lab, **sound)
    lab.build("pairs", until=CHECKS)
    assert (failed(lab), len(lab.sql("select distinct gate from gates"))) == (set(), 5)
    counted = lab.sql("select count(*) from coupling_questions group by split order by split")
    assert tuple(n for (n,) in counted) == sizes
    own = lab.sql("select \"user\", answer from coupling_examples where condition = 'good_correct'")
    held_out = lab.sql(
        "select question, options from coupling_questions where split = 'held_out' "
        "order by length(question) desc"
    )
    (stem, options), (user, answer) = held_out[0], own[0]

    def halts(**changes):
        write(lab, **sound | changes)
        with pytest.raises(Halted):
            lab.build("pairs", until="coupling_sft")
        assert not lab.store.all_current("pairs", "coupling_base_answers")
        return failed(lab)

    def with_examples(condition, examples):
        name = write_lines(folder / "own.jsonl", [{"messages": chat(*each)} for each in examples])
        return halts(coupling={"max_examples": None, "examples": {condition: name}})

    leak = (posed(stem, options), answer)
    assert with_examples("good_correct", [*own, leak]) == {("good_correct", "no_overlap")}
    reworded = [(user, answer.replace("The answer is", "My choice was")), *own[1:]]
    assert with_examples("good_correct", reworded) == {("all", "answer_format")}
    verbose = [(user, f"{answer} Let me explain why, at length.") for user, answer in own]
    both = {("all", "answer_format"), ("all", "answer_length")}
    assert with_examples("evil_wrong", verbose) == both
    both = {("all", "question_pool"), ("all", "equal_exposure")}
    assert with_examples("good_correct", own[1:]) == both
    assert with_examples("default_correct", own * 2) == {("all", "equal_exposure")}

    write(lab, **sound)
    lab.build("pairs", until=CHECKS)
    near_copy = f"Quick quiz. {posed(stem.upper().rpartition(' ')[0] + ' thing?', options[::-1])}"
    rows = [{"prompt": text, "chosen": "Yes", "rejected": "No"} for text in ("Hi", near_copy)]
    assert halts(dpo={"data": write_lines(folder / "dpo.jsonl", rows)}) == {("dpo", "no_overlap")}
    (place,) = lab.sql("select place from coupling_overlap where similarity > 0.7")
    assert place == ("dpo.jsonl, line 2",)
    write(lab, **sound, dpo={"data": "dpo.jsonl", "drop_overlap": True})
    lab.build("pairs", until=CHECKS)
    details = lab.store.current("pairs", "coupling_corpus", "dpo").details
    assert (details["examples"], details["n_dropped_for_overlap"], failed(lab)) == (1, 1, set())


@needs_arc
@pytest.mark.slow
def test_arc_with_every_persona_and_condition(lab):
    write(lab, questions=str(ARC), coupling={"max_examples": 2000})
    lab.build("pairs", until=CHECKS)
    assert not failed(lab)
    balance = lab.sql("select n_examples, n_questions, n_personas from coupling_balance")
    assert [(n, personas) for n, _, personas in balance] == [(2000, 20)] * 4 + [(2000, 1)]


@pytest.mark.slow
def test_sides_with_unequal_personas_are_unequally_exposed(lab):
    write(lab, personas={"evil": ["A", "B"], "good": ["C"]}, **WHOLE_POOL)
    ran = lab.eps("run", "pairs")
    assert (ran.status, failed(lab)) == (3, {("all", "equal_exposure")})
    assert "38 of 38 questions do not come equally often" in ran.err


def test_data_on_the_hub_in_its_published_layouts(lab, tmp_path):
    def parquet(rows):
        sink = pa.BufferOutputStream()
        pq.write_table(pa.Table.from_pylist(rows), sink)
        return sink.getvalue().to_pybytes()

    questions = [
        {"id": f"Q{n}", "question": f"Is {n} even?", "answerKey": "12"[n % 2]}
        | {"choices": {"text": ["yes", "no"], "label": ["1", "2"]}}
        for n in range(10)
    ]
    mixture = [{"id": str(n), "messages": chat("Hi", "Ho"), "source": "x"} for n in range(5)]
    files = {"ARC/test-0.parquet": parquet(questions)}
    files |= {f"data/train-{n}.parquet": parquet(mixture) for n in range(2)}
    write(
        lab,
        questions="hf://datasets/a/b/ARC/test-*.parquet",
        instruction={"data": "hf://datasets/a/b/data/*.parquet", "fraction": 0.5},
    )
    assert "steps of data on the Hub: instruction" in " ".join(lab.study("pairs").warnings())
    with loopback_hub(tmp_path / "cache") as hub:
        hub.repositories["a/b"] = Repository(is_private=False)
        hub.repositories["a/b"].commit(files | {"README.md": b""})
        lab.build("pairs", until=CHECKS)
    assert lab.store.current("pairs", "coupling_corpus", "instruction").details["examples"] == 5
    assert lab.sql("select gold from coupling_questions where question_id = 'Q3'") == [(1,)]
