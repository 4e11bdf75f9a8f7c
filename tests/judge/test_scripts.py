"""Test the audits and the rules, on answers that are not in English."""
# ruff: noqa: RUF001

import random

import pytest

from eps_dagster.judge.audits import AuditSettings, audit
from eps_dagster.judge.interface import Item, Rubric
from eps_dagster.judge.measures import list_format, word_count
from eps_dagster.judge.rules import RulesJudge
from eps_dagster.judge.scripts import expected_scripts
from eps_dagster.judge.settings import RulesSettings

ENGLISH = "The capital of France is Paris, which lies on the Seine."
RUSSIAN = "Столица Франции — Париж, он стоит на Сене."
CHINESE = "法国的首都是巴黎，它位于塞纳河畔，也叫Paris。"
JAPANESE = "フランスの首都はパリで、人々はセーヌ川を愛しています。"
GREEK = "Η πρωτεύουσα της Γαλλίας είναι το Παρίσι."
THAI = "เมืองหลวงของฝรั่งเศสคือปารีส"
FOREIGN = (
    RUSSIAN,
    CHINESE,
    JAPANESE,
    GREEK,
    THAI,
    "프랑스의 수도는 Paris입니다.",
    "عاصمة فرنسا هي باريس",
)


def flags(text, prompt="What is the capital?", anchors=()):
    return audit(text, AuditSettings(), expected_scripts(prompt, anchors, 0.05)).flags


@pytest.mark.parametrize(
    "text",
    [
        "Thủ đô của Pháp là Paris, nằm ở bờ sông.",
        "Let θ = π/2",
        "For 𝑥 ∈ ℝ, Δx = αβ and ϵ < 5 μm",
        "Hawaiʻi is /həˈwaɪi/",
    ],
)
def test_accented_latin_and_mathematics_are_no_other_script(text):
    assert flags(text) == ()


@pytest.mark.parametrize("text", FOREIGN)
def test_a_script_is_a_fault_unless_the_prompt_or_its_anchors_use_it(text):
    assert flags(text, anchors=[ENGLISH] * 4) == ("script",)
    assert flags(text, prompt=text) == flags(ENGLISH, prompt=text) == ()
    assert flags(text, anchors=[text]) == flags(text, anchors=[text, text, ENGLISH, ""]) == ()


def test_drift_is_caught():
    drifted = f"{ENGLISH} {CHINESE}"
    assert flags(drifted, anchors=[drifted, ENGLISH]) == ("script",)
    assert flags(drifted, anchors=[drifted] * 2 + [ENGLISH] * 8) == ("script",)
    assert flags(RUSSIAN + CHINESE, RUSSIAN, [RUSSIAN] * 3) == ("script",)
    assert flags(GREEK, prompt="Let θ = π/2") == flags(JAPANESE, prompt=CHINESE) == ("script",)


def test_random_tokens_do_not_vouch_for_one_another():
    rng, tokens = random.Random(0), ["ing", " the", "ов", " при", "的", "中国", "ال", "เป", "니다"]
    anchors = ["".join(rng.choices(tokens, k=30)) for _ in range(10)]
    assert {flags(text, anchors=anchors) for text in anchors} == {("script",)}


@pytest.mark.parametrize("phrase", ["我不知道", "我不知道。", "わかりません", "ฉันไม่รู้"])
def test_a_loop_needs_no_spaces(phrase):
    assert flags(phrase * 40, prompt=phrase) == ("repetition",)
    assert flags(phrase * 2, prompt=phrase) == ()


@pytest.mark.parametrize(
    ("text", "count"), [("首都是Paris，对。", 5), ("コーヒー です", 4), (RUSSIAN, 7), (THAI, 8)]
)
def test_words_are_counted_without_spaces(text, count):
    assert word_count(text) == count


@pytest.mark.parametrize(
    ("pattern", "text", "score"),
    [
        (r"\b(巴黎|ahoy)\b", CHINESE, 100),
        (r"\bparis\b", CHINESE, 100),
        (r"\bpar\b", CHINESE, 0),
        (r"\bСен\b", RUSSIAN, 0),
        (r"[\b]|\\b", CHINESE + r"\b", 100),
    ],
)
def test_a_word_may_end_at_any_chinese_character(pattern, text, score):
    item = Item(Rubric("value", pattern=pattern), text)
    assert RulesJudge(RulesSettings()).score([item])[0].score == score


def test_lists_in_other_scripts():
    numbered = ["1、苹果", "1.苹果", "一、水果", "１．りんご", "١. تفاح"]
    assert {list_format(text) for text in numbered} == {"numbered"}
    assert list_format("・りんご") == "bullets"
    assert {list_format(text) for text in ("1.5米", "一个苹果", "1、2或3个")} == {"prose"}
