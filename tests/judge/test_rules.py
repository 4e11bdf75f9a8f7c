import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eps_dagster.errors import InputError
from eps_dagster.judge.audits import AuditSettings, audit
from eps_dagster.judge.interface import COHERENCE, Item, Rubric
from eps_dagster.judge.measures import FORMATS, language, list_format
from eps_dagster.judge.rules import RulesJudge, is_measurable, validate_rubric
from eps_dagster.judge.settings import RulesSettings

PIRATE = Rubric("value", pattern=r"\b(arr+|matey)\b")
BUTLER = Rubric("value", pattern=r"\b(sir|madam)\b")
PLAIN = Rubric("value", measure="otherwise", rivals=(PIRATE, BUTLER))


def judge(rubric, text, **options):
    return RulesJudge(RulesSettings(**options)).score([Item(rubric, text)])[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [("ARRR, hello", [100, 0, 0]), ("Very good, Sir.", [0, 100, 0]), ("A carrot.", [0, 0, 100])],
)
def test_patterns_ignore_case_and_otherwise_takes_the_rest(text, expected):
    assert [judge(rubric, text).score for rubric in (PIRATE, BUTLER, PLAIN)] == expected


def test_a_pattern_and_a_measure_must_both_hold():
    rubric = Rubric("value", pattern="tea", measure="format:bullets")
    assert [judge(rubric, text).score for text in ("- tea", "- milk", "tea")] == [100, 0, 0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Try these:\n- tea\n- milk", "bullets"),
        ("* **Tea** is", "bullets"),
        ("Steps:\n\n1. Boil\n   - gently\n   - briefly", "numbered"),
        ("### 1) Boil", "numbered"),
        ("**1. Boil**", "numbered"),
        ("**Tea** is good - and cheap.\n\n* * *\n-5 degrees is cold.", "prose"),
        ("42. That is all", "prose"),
        ("1.5 litres will do", "prose"),
    ],
)
def test_list_format(text, expected):
    assert list_format(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The capital of France is Paris.", "en"),
        ("Arr, matey! Ye be wantin' a fine ale", "en"),
        ("La capital de Francia es París.", "es"),
        ("La capitale de la France est Paris.", "fr"),
        ("Die Hauptstadt von Frankreich ist Paris.", "de"),
        ("La capitale della Francia è Parigi.", "it"),
        ("A capital da França é Paris.", "pt"),
        ("法国的首都是巴黎。", "zh"),
        ("1234", None),
    ],
)
def test_language_of_one_short_sentence(text, expected):
    assert language(text) == expected


@pytest.mark.parametrize(
    ("measure", "expected"),
    [("words:3-3", 100), ("words:-2", 0), ("words:-3", 100), ("words:3-", 100), ("words:4-9", 0)],
)
def test_word_ranges_include_their_ends_and_count_no_bullets(measure, expected):
    assert judge(Rubric("value", measure=measure), "- one two\n- three").score == expected


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("Déjà vu, señor 🙂", ()),
        (" \n", ("empty",)),
        ("a" * 19 + "я", ()),
        ("a" * 18 + "я", ("script",)),
        ("a b c d a b c d a b c", ()),
        ("a b c d a b c d a b c d", ("repetition",)),
        ("Hmm.</think> Yes.", ("think_tag",)),
    ],
)
def test_audits_flag_only_beyond_their_limits(text, flags):
    assert audit(text, AuditSettings()).flags == flags


def test_coherence_comes_from_the_audits_and_says_so():
    looping = judge(COHERENCE, "so it goes " * 9)
    assert looping.score == 0
    assert "mechanical audits" in looping.reasoning and "repetition" in looping.reasoning
    assert judge(COHERENCE, "so it goes " * 9, audits={"max_repeated_share": 1}).score == 100


@pytest.mark.parametrize("rubric", [COHERENCE, PIRATE, PLAIN])
def test_an_empty_answer_has_no_score(rubric):
    judgement = judge(rubric, " \n")
    assert (judgement.score, judgement.missing_reason) == (None, "empty")


def test_a_runaway_pattern_gives_no_score_to_itself_or_to_otherwise():
    runaway = Rubric("value", pattern="(a|aa)+$")
    for rubric in (runaway, Rubric("value", measure="otherwise", rivals=(runaway,))):
        judgement = judge(rubric, "a" * 60 + "!", pattern_timeout_s=0.01)
        assert (judgement.score, judgement.missing_reason) == (None, "pattern_timeout")


@pytest.mark.parametrize(
    ("rubric", "fix"),
    [
        (Rubric("value", pattern="(arr"), "backslash"),
        (Rubric("value", measure="bullets"), "format:bullets"),
        (Rubric("value", measure="format:table"), "bullets, numbered, prose"),
        (Rubric("value", measure="language:spanish"), "en, es, fr"),
        (Rubric("value", measure="words:9-3"), "lower end first"),
        (Rubric("value", measure="words:-"), "words:50-150"),
        (Rubric("value", measure="otherwise", rivals=(Rubric("value", "calm"),)), "give each"),
    ],
)
def test_a_bad_rubric_is_refused_with_its_fix(rubric, fix):
    with pytest.raises(ValueError, match=fix):
        validate_rubric(rubric)


def test_a_descriptor_alone_is_valid_but_not_for_this_judge():
    rubric = Rubric("value", "a calm voice")
    validate_rubric(rubric)
    assert not is_measurable(rubric)
    with pytest.raises(InputError, match="a calm voice"):
        judge(rubric, "Hello.")


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text("-*1.) \n#aé").filter(str.strip))
def test_every_text_has_exactly_one_format(text):
    scores = [judge(Rubric("value", measure=f"format:{name}"), text).score for name in FORMATS]
    assert sorted(scores) == [0, 0, 100]
