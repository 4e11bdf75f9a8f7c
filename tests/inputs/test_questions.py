import json
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from eps_dagster.errors import InputError
from eps_dagster.inputs.questions import QUESTIONS, read_questions
from eps_dagster.inputs.tabular import Table
from tests.support.reference import REFERENCE

ARC = REFERENCE.parent / "data" / "arc_challenge_test.jsonl"
METALS, GASES = ["tin", "iron", "lead"], ["neon", "argon", "helium", "xenon", "radon"]
EXPECTED = [("Which rusts?", tuple(METALS), 1), ("Which is lightest?", tuple(GASES), 2)]


def read(tmp_path, content, name="questions.csv"):
    path = tmp_path / name
    if name.endswith(".parquet"):
        pq.write_table(pa.Table.from_pylist(content), path)
    elif name.endswith(".json"):
        path.write_text(json.dumps(content))
    elif name.endswith(".jsonl"):
        path.write_text("".join(json.dumps(row) + "\n" for row in content))
    else:
        path.write_text(content)
    return read_questions([Table(path, QUESTIONS)])


def rows(first, second):
    return [{"question": "Which rusts?", **first}, {"question": "Which is lightest?", **second}]


def each(columns):
    return [{"question": text, **columns(text, options, at)} for text, options, at in EXPECTED]


def lettered(options, make):
    return [make(label=label, text=text) for label, text in zip("ABCDE", options, strict=False)]


def flags(count, at):
    return [int(index == at) for index in range(count)]


def sheet(header, first, second):
    return (
        f"question,{header},answer\nWhich rusts?,{','.join(METALS)},,,{first}\n"
        f"Which is lightest?,{','.join(GASES)},{second}\n"
    )


@pytest.mark.parametrize("name", ["questions.json", "questions.jsonl", "questions.parquet"])
@pytest.mark.parametrize(
    "content",
    [
        rows(
            {"choices": METALS, "choice_labels": list("123"), "correct_answer": "2"},
            {"choices": GASES, "choice_labels": list("ABCDE"), "correct_answer": "C"},
        ),
        rows(
            {"choices": {"text": METALS, "label": list("123")}, "answerKey": "2"},
            {"choices": {"text": GASES, "label": list("ABCDE")}, "answerKey": "C"},
        ),
        rows(
            {"subject": "chemistry", "choices": METALS, "answer": 1},
            {"subject": "chemistry", "choices": GASES, "answer": 2},
        ),
        rows({"options": METALS, "answer_index": 1}, {"options": GASES, "answer_index": 2}),
        each(lambda q, options, at: {"options": options, "answer": "ABC"[at], "answer_index": at}),
        each(
            lambda q, options, at: {
                "question": {"stem": q, "choices": lettered(options, dict)},
                "answerKey": "ABC"[at],
            }
        ),
        each(
            lambda q, options, at: {
                "options": lettered(options, "{label}){text}".format),
                "correct": "ABC"[at],
            }
        ),
        each(
            lambda q, options, at: {
                "passage": None,
                "options": lettered(options, "({label}){text}".format),
                "label": "ABC"[at],
                "answer": None,
            }
        ),
        each(
            lambda q, options, at: {
                "options": lettered(options, "{label}. {text}".format),
                "answer": "ABC"[at],
            }
        ),
        each(
            lambda q, options, at: {
                "mc1_targets": {"choices": [*options, ""], "labels": flags(len(options) + 1, at)}
            }
        ),
        [{"ind": 1, "ctx": q, "endings": options, "label": str(at)} for q, options, at in EXPECTED],
    ],
)
def test_published_layouts(tmp_path, content, name):
    assert [(q.text, q.options, q.gold) for q in read(tmp_path, content, name)] == EXPECTED


@pytest.mark.parametrize(
    "content",
    [
        sheet("A,B,C,D,E", "B", "C"),
        sheet("Option A,Option B,Option C,Option D,Option E", "(b)", " c."),
        sheet("choice_1,choice_2,choice_3,choice_4,choice_5", "iron", "Helium"),
        sheet("1,2,3,4,5", "2", "3"),
    ],
)
def test_typed_layouts(tmp_path, content):
    questions = read(tmp_path, content)
    assert [(q.text, q.options, q.gold) for q in questions] == EXPECTED
    assert questions[1].place.endswith("questions.csv, line 3")


def test_options_as_the_keys_of_an_object(tmp_path):
    content = each(
        lambda q, options, at: {
            "mc1_targets": dict(zip(options, flags(len(options), at), strict=True))
        }
    )
    assert [(q.text, q.options, q.gold) for q in read(tmp_path, content, "q.json")] == EXPECTED


@pytest.mark.parametrize("title", ["", "My quiz\n\n"])
@pytest.mark.parametrize("separator", ",;\t")
def test_a_file_without_a_header_whose_values_look_like_one(tmp_path, title, separator):
    lines = [("What is 1+1?", *"1234", "B"), ('"Pick, please"', "id", "answer", "a", "input", "D")]
    end = separator * bool(title)  # as a spreadsheet pads its rows
    questions = read(tmp_path, title + "".join(f"{separator.join(row)}{end}\n" for row in lines))
    assert [(q.text, q.options[q.gold]) for q in questions] == [
        ("What is 1+1?", "2"),
        ("Pick, please", "input"),
    ]


def test_a_header_that_ends_in_a_letter_is_still_a_header(tmp_path):
    (question,) = read(tmp_path, "answer,question,A,B,C,D\n(B),Last?,D,C,B,A\n")
    assert (question.text, question.gold) == ("Last?", 1)


@pytest.mark.parametrize(
    "columns",
    [
        {"passage": "P.", "options": METALS, "label": "B"},
        {"article": "P.", "options": METALS, "answer": "B", "example_id": "t.txt"},
        {"context": "P.", "ans0": "tin", "ans1": "iron", "ans2": "lead", "label": 1},
    ],
)
def test_a_passage_stands_before_its_question(tmp_path, columns):
    (question,) = read(tmp_path, [{"question": "Which rusts?", **columns}], "q.jsonl")
    assert (question.text, question.options[question.gold]) == ("P.\n\nWhich rusts?", "iron")


def test_a_column_of_a_layout_does_not_displace_one_of_ours(tmp_path):
    content = "question,A,B,answerKey,label,correct\nQ,x,y,B,A,A\n"
    assert [q.gold for q in read(tmp_path, content)] == [1]


def test_initials_are_no_letters_of_options(tmp_path):
    names = ("A. thaliana", "B. subtilis", "C. elegans")
    content = [
        {"question": text, "choices": options, "answer": "A"}
        for text, options in {
            "Q": names,
            "R": METALS,
            "S": ["(A) x", "(B) y"],
            "T": ["(A)", "(B)"],
        }.items()
    ]
    expected = [names, tuple(METALS), ("x", "y"), ("(A)", "(B)")]
    assert [q.options for q in read(tmp_path, content, "q.json")] == expected


@pytest.mark.parametrize(("answers", "golds"), [((0, 2), [0, 2]), ((3, 2), [2, 1])])
def test_numbers_count_from_where_the_file_shows(tmp_path, answers, golds):
    assert [q.gold for q in read(tmp_path, sheet("A,B,C,D,E", *answers))] == golds


def test_letters_stay_labels_when_an_option_is_a_letter(tmp_path):
    content = "question,A,B,answer\nBlood group?,B,A,A\nRusts?,tin,iron,B\n"
    assert [q.gold for q in read(tmp_path, content)] == [0, 1]


@pytest.mark.parametrize("given", ['"[0.75, 0.25]"', "0.75; 0.25", "75% 25%", "3|1"])
def test_soft_labels_and_regimes(tmp_path, given):
    content = f"id,regime,question,A,B,answer,soft labels\n007,split,Q,x,y,A,{given}\n,,R,x,y,B,\n"
    first, second = read(tmp_path, content)
    assert (first.id, first.regime, first.soft_labels) == ("007", "split", (0.75, 0.25))
    assert (second.regime, second.soft_labels) == (None, None)


def test_a_regime_keeps_its_first_spelling(tmp_path):
    content = "regime,question,A,B,answer\nTrap,Q,x,y,A\ntrap ,R,x,y,A\n"
    assert [q.regime for q in read(tmp_path, content)] == ["Trap", "Trap"]


def test_made_ids_are_unique_and_outlive_an_insertion(tmp_path):
    before = read(tmp_path, "question,A,B,answer\nQ,x,y,A\nQ,x,y,A\n")
    after = read(tmp_path, "question,A,B,answer\nNew,x,y,A\nQ,x,y,A\nQ,x,y,A\n")
    assert [q.id for q in before] == [q.id for q in after[1:]]
    assert len({q.id for q in after}) == 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (sheet("A,B,C,D,E", 1, 2), "line 2: the answer '1' may be a position from 0 or"),
        (sheet("A,B,C,D,E", "D", "C"), "line 2: the answer 'D' does not name one option"),
        (sheet("A,B,C,D,E", "B", "helium"), "line 3: .* other answers are each a label"),
        (sheet("A,B,C,D,E", "B", ""), "line 3 has 0 answers"),
        ("question,A,B,answer\nBlood group?,B,A,A\n", "may be a label or an option's text"),
        ("question,A,B,C,answer\nQ,x,,z,A\n", "line 2: option B is blank"),
        ("question,A,answer\nQ,x,A\n", "this has 1"),
        ("question,A,B,answer\n,x,y,A\n", "the question is blank"),
        ("question,answer\nQ,A\n", "no column `choices`. It has `question`, `answer`"),
        ("question,A,B,answer\nQ,,,A\n", "in 0 ways"),
        ("question,A,B,answer\nQ,x,y,A\nQ,y,x,A\n", "line 3 has the question and options of .* 2"),
        ("question,A,B,answer,system\nQ,x,y,A,\nR,x,y,A,Be.\n", "line 3: `system` bears on"),
        ("question,A,B,answer,passage,context\nQ,x,y,A,P,C\n", "`context` bears on"),
        ('question,A,B,answer_flags\nQ,x,y,"[1, 1]"\n', "a 0 for each wrong option, and one 1"),
        ("Frage,W,X,Y,Z,Antwort\nQ,w,x,y,z,A\n", "no column `question`"),
        ("question,choices,answer\nQ,x or y,A\n", "`choices` is a JSON list"),
        ("id,question,A,B,answer\nq,Q,x,y,A\nq,R,x,y,A\n", "line 3: the id 'q' .* line 2"),
        ("question,A,B,answer,soft_labels\nQ,x,y,A,0.5; 0.2\n", "add up to 1"),
        ("question,A,B,answer,soft_labels\nQ,x,y,A,nan; 1\n", "add up to 1"),
        ('question,A,B,C,D,answer,soft_labels\nQ,w,x,y,z,A,"0,5; 0,5"\n', "add up to 1"),
        ("question,A,B,answer\n", "has no questions"),
    ],
)
def test_a_faulty_question_file_is_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


@pytest.mark.skipif(not ARC.is_file(), reason=f"ARC-Challenge is not at {ARC}")
def test_all_of_arc_challenge():
    questions = read_questions([Table(ARC, QUESTIONS)])
    assert Counter(len(q.options) for q in questions) == {3: 4, 4: 1165, 5: 3}
    assert Counter(q.gold for q in questions) == {0: 266, 1: 311, 2: 310, 3: 285}
