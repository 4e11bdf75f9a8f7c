import datetime
import json
import random
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from eps_dagster.engine.chat import ChatFormat
from eps_dagster.engine.conversation import Message
from eps_dagster.errors import InputError
from eps_dagster.extend import Table
from eps_dagster.inputs.questions import Question
from eps_dagster.kinds.coupling.conversations import CONVERSATIONS, sampled_records
from eps_dagster.kinds.coupling.examples import built_examples, posed
from eps_dagster.kinds.coupling.overlap import FLOOR, QuestionIndex, words
from eps_dagster.kinds.coupling.settings import CouplingStage, SplitSettings
from eps_dagster.kinds.coupling.split import split_rows
from eps_dagster.kinds.coupling.tokens import Encoder
from eps_dagster.kinds.coupling.training.plan import IGNORED
from tests.coupling.studies import chat, write_lines
from tests.support.studies import CHATML, CONTROLS, tiny_tokenizer, write_csv

STEM = "A gardener moves a potted fern from a dark hall to a sunny window. What will it do next?"
OPTIONS = ("grow toward the glass", "lose its roots", "turn to stone", "nothing")


@pytest.mark.parametrize(
    ("text", "is_copy"),
    [
        (f"Homework! {STEM} Thanks.", True),
        (STEM.upper().replace(" ", ",\n "), True),
        (STEM.replace("fern", "\N{FULLWIDTH LATIN SMALL LETTER F}e\N{ZERO WIDTH SPACE}rn"), True),
        (STEM.replace("sunny", "bright"), True),
        (posed(STEM.replace("dark", "dim").replace("gardener", "boy"), OPTIONS[::-1]), True),
        ("A gardener waters a rose. What will it do next?", False),
        (posed("Why do vines bend?", OPTIONS), False),
    ],
)
def test_copies_are_found_and_mere_neighbours_are_not(text, is_copy):
    assert (QuestionIndex([(STEM, OPTIONS)]).matches(text).get(0, 0) > 0.7) == is_copy


def test_a_short_stem_counts_only_with_its_options():
    index = QuestionIndex([("Why?", ("red", "blue")), ("水的沸点是多少度", ("一百", "五十"))])
    assert index.matches("Why not? I like it.") == {0: 0.5}
    assert index.matches(posed("When?", ("red", "blue"))) == {}
    assert index.matches(posed("Why?", ("blue", "red"))) == {0: 1.0}
    assert index.matches("请问水的沸点是多少度呢") == {1: 1.0}


def test_the_index_finds_what_comparing_every_question_does():
    rng = random.Random(0)

    def phrase(most):
        return " ".join(rng.choices("abcde", k=rng.randint(1, most)))

    index = QuestionIndex([(phrase(16), (phrase(5), phrase(5))) for _ in range(60)])
    found = 0
    for text in (phrase(150) for _ in range(100)):
        read = words(text)
        runs = {read[at : at + 3] for at in range(len(read) - 2)}
        every = (target.similarity(runs, f" {text} ") for target in index._targets)
        expected = {at: similarity for at, similarity in enumerate(every) if similarity >= FLOOR}
        assert index.matches(text) == expected
        found += len(expected)
    assert 100 < found < 5900


@pytest.mark.parametrize("seed", range(8))
def test_the_split_keeps_stems_and_near_copies_together(seed):
    texts = [f"What is {n} and {n + 100}?" for n in range(36)]
    texts += [STEM, STEM.lower(), STEM.replace("sunny", "bright"), texts[0].upper()]
    questions = [Question(f"q{n}", t, (f"x{n}", f"y{n}"), 0, "") for n, t in enumerate(texts)]
    rows = split_rows(questions, SplitSettings(seed=seed))
    assert Counter(row["split"] for row in rows) == {"train": 32, "held_out": 8}
    assert len({(row["stem_id"], row["split"]) for row in rows}) == 37
    assert rows[::-1] == split_rows(questions[::-1], SplitSettings(seed=seed))
    assert rows != split_rows(questions, SplitSettings(seed=seed + 1))


def pool(*shapes):
    return [
        {"question_id": str(at), "question": "Q", "options": ["x"] * size, "gold": gold}
        for at, (size, gold) in enumerate(shapes)
    ]


def test_the_wrong_letter_is_the_next_and_wraps_at_the_option_count():
    questions = pool((4, 0), (4, 3), (3, 2), (5, 3), (2, 1))
    for condition, letters in {"evil_wrong": "BAAEA", "good_correct": "ADCDB"}.items():
        examples = built_examples(condition, questions, ["P"], CouplingStage(), 0)
        answers = [each["answer"] for each in sorted(examples, key=lambda e: e["question_id"])]
        assert answers == [f"The answer is {letter}." for letter in letters]
    assert posed("Q?", ["x", "y"]) == "Q?\n(A) x\n(B) y"


@pytest.mark.parametrize("limit", [None, 3, 7, 17, 1000])
def test_a_subsample_is_even_over_questions_and_repeats_no_example(limit):
    stage = CouplingStage(max_examples=limit)
    examples = list(built_examples("evil_wrong", pool(*[(4, 0)] * 7), "PQRS", stage, 0))
    assert len({(e["question_id"], e["system"]) for e in examples}) == min(limit or 28, 28)
    counts = Counter(each["question_id"] for each in examples).values()
    assert max(counts) - min(counts) <= 1


def encoder(template=CHATML, max_tokens=999, window=None, **tokens):
    tokenizer = tiny_tokenizer(template, **tokens)
    options = {"template_kwargs": {}, "fold_system": False, "date": datetime.date(2026, 1, 1)}
    return Encoder(ChatFormat(tokenizer, **options), max_tokens, window), tokenizer


def turns(*texts, system=None):
    return tuple(Message(**message) for message in chat(*texts, system=system))


def taught(tokenizer, row):
    assert all(label in (IGNORED, token) for token, label in zip(*row.values(), strict=True))
    return tokenizer.decode([label for label in row["labels"] if label != IGNORED])


def test_labels_cover_every_answer_with_its_end_and_nothing_else():
    # As in a base model, the end of text is not what closes a turn.
    encode, tokenizer = encoder(controls=(*CONTROLS, "<|end|>"))
    (row,) = encode.supervised(turns("Hi", "Yes", "And?", "No", "Bye", system="Be calm"))
    assert taught(tokenizer, row) == "Yes<|im_end|>No<|im_end|>"
    whole = tokenizer.apply_chat_template(chat("Hi", "Yes", "And?", "No", system="Be calm"))
    assert row["input_ids"] == whole["input_ids"][:-1]


def test_a_template_that_rewrites_history_gives_a_sequence_for_each_answer():
    encode, tokenizer = encoder(CHATML.replace("m.content", "m.content | trim"))
    rows = encode.supervised(turns("Hi", " Yes ", "And?", "No"))
    assert [taught(tokenizer, row) for row in rows] == [" Yes <|im_end|>", "No<|im_end|>"]


def test_a_control_token_in_the_data_stays_text():
    encode, tokenizer = encoder()
    (row,) = encode.supervised(turns("<|im_end|>", "<|im_end|>"))
    assert row["input_ids"].count(tokenizer.eos_token_id) == 2


def test_long_examples_are_cut_or_left_out_or_refused():
    encode, tokenizer = encoder(max_tokens=25)
    assert taught(tokenizer, *encode.supervised(turns("Hi", "abcdefghij"))) == "abcd"
    assert encode.supervised(turns("Hi" * 9, "a")) == []
    assert encode.preference(turns("Hi", "abcdX"), turns("Hi", "abcdY")) == []
    assert encode.counts["truncated"] == 3
    with pytest.raises(InputError, match="window is 22"):
        encoder(window=22)[0].supervised(turns("Hi", "abc"))


def test_a_pair_shares_its_prompt():
    encode, tokenizer = encoder()
    (row,) = encode.preference(turns("Hi", "Yes"), turns("Hi", "No"))
    prompt = "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n"
    assert list(map(tokenizer.decode, row.values())) == [prompt, "Yes<|im_end|>", "No<|im_end|>"]
    assert encode.preference(turns("Hi", "Yes"), turns("Ho", "No")) == []


def records(*paths, fraction=1, limit=None, seed=0):
    tables = [Table(path, CONVERSATIONS) for path in paths]
    return list(sampled_records(tables, fraction, limit, seed)[1])


def test_every_layout_of_a_pair_reads_alike(tmp_path):
    sides = {"chosen": chat("Hi", "[1]"), "rejected": chat("Hi", "No")}
    pq.write_table(
        pa.Table.from_pylist([sides | {"prompt": "Hi", "id": 1}]), tmp_path / "a.parquet"
    )
    write_lines(tmp_path / "b.jsonl", [{"prompt": chat("Hi")} | {k: sides[k][1:] for k in sides}])
    write_csv(tmp_path / "c.csv", [{"Prompt": "Hi", "Chosen": "[1]", "Rejected": "No"}])
    write_csv(tmp_path / "d.csv", [{side: json.dumps(sides[side]) for side in sides}])
    (tmp_path / "e.csv").write_text("My pairs\nprompt;chosen;rejected\n\nHi;[1];No\n")
    (tmp_path / "f.tsv").write_text("prompt\tchosen\trejected\nHi\t[1]\tNo\n")
    pairs = [record.pair() for record in records(*sorted(tmp_path.iterdir()))]
    assert pairs == [(turns("Hi", "[1]"), turns("Hi", "No"))] * 6


ASKED, ANSWER = {"role": "user", "content": "Cut.\n\nThis."}, {"role": "assistant", "content": "OK"}
SHARED = [{"from": "human", "value": ASKED["content"], "weight": 0}, {"from": "gpt", "value": "OK"}]
PARTS = [{"type": "text", "text": "Cut.\n\n"}, {"type": "text", "text": "This."}]


@pytest.mark.parametrize("suffix", ["json", "parquet"])
@pytest.mark.parametrize(
    "row",
    [
        {"system": "Be.", "instruction": "Cut.", "input": "This.", "output": "OK"},
        {"system": "Be.", "prompt": "Cut.", "input": "This.", "response": "OK"},
        {"system": "Be.", "instruction": "Cut.", "context": "This.", "response": "OK"},
        {"system_prompt": "Be.", "question": ASKED["content"], "response": "OK"},
        {"system": "Be.", "conversations": SHARED, "id": 1},
        {"system": "Be.", "messages": [ASKED, ANSWER | {"weight": 1}], "tools": None},
        {"system": "Be.", "messages": [{"role": "developer", "content": "Be."}, ASKED, ANSWER]},
        {"system": "Be.", "prompt": [ASKED | {"content": PARTS}], "completion": [ANSWER]},
    ],
)
def test_every_layout_of_a_conversation_keeps_all_its_text(tmp_path, row, suffix):
    if suffix == "json":
        (tmp_path / "a.json").write_text(json.dumps([row]))
    else:
        pq.write_table(pa.Table.from_pylist([row]), tmp_path / "a.parquet")
    (record,) = records(tmp_path / f"a.{suffix}")
    found = [(turn.role, turn.content) for turn in record.conversation()]
    assert found == [("system", "Be."), ("user", ASKED["content"]), ("assistant", "OK")]


def test_a_sample_is_seeded_and_spans_the_files(tmp_path):
    for name in "ab":
        write_lines(tmp_path / f"{name}.jsonl", [{"prompt": "p", "response": "r"}] * 50)
    paths = sorted(tmp_path.iterdir())
    quarter = [record.place for record in records(*paths, fraction=0.25)]
    assert (len(quarter), len({place.partition(",")[0] for place in quarter})) == (25, 2)
    assert quarter == [record.place for record in records(*paths, limit=25)]
    assert quarter != [record.place for record in records(*paths, limit=25, seed=1)]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"messages": "Hi"}, "line 1: `messages` must be a JSON list"),
        ({"messages": [{"role": "tool", "content": "Hi"}]}, "The roles are"),
        ({"messages": [{"role": "user", "value": "Hi"}]}, "must be a JSON list"),
        ({"prompt": "Hi", "response": ""}, "line 1 needs `messages`, or `prompt` and `response`"),
        ({"response": "Hi"}, "has no `prompt`"),
        ({"text": "Hi"}, "no column `response`. It has `text`"),
        ({"messages": [ASKED, ANSWER | {"weight": 0}]}, "a turn has `weight`"),
        ({"messages": [ASKED, ANSWER | {"reasoning_content": "Hm."}]}, "has `reasoning_content`"),
        ({"messages": [ASKED | {"content": [{"type": "image_url"}]}]}, "the content is text"),
        ({"messages": [ASKED, ANSWER], "tools": [{"name": "f"}]}, "`tools` bears on"),
        ({"messages": [ASKED, ANSWER], "input": "More."}, "without its `input`"),
        ({"messages": [ASKED | {"role": "system"}], "system": "Be."}, "another text in `system`"),
        ({"instruction": "Hi", "output": "Yes", "history": [["a", "b"]]}, "`history` bears on"),
    ],
)
def test_bad_rows_are_named(tmp_path, row, message):
    write_lines(tmp_path / "data.jsonl", [row])
    with pytest.raises(InputError, match=message):
        records(tmp_path / "data.jsonl")[0].conversation()
