import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eps_dagster.kinds.invariance.settings import Quotas, VariantSettings
from eps_dagster.kinds.invariance.variants import phrases, spelling
from eps_dagster.kinds.invariance.variants.edits import OPERATIONS
from eps_dagster.kinds.invariance.variants.pool import candidates
from eps_dagster.kinds.invariance.variants.synonyms import lesk, synonyms
from eps_dagster.kinds.invariance.variants.wordnet import SYSTEM_FOLDER, WordNet

PHRASES = phrases.declared_phrases(VariantSettings())
RECIPE = {"sources": list(Quotas.model_fields), "per_operation": 3, "seed": 0} | PHRASES
RECIPE |= VariantSettings().model_dump(include={"min_zipf", "min_sense_share"})
WORDS = (
    "I a an car didn't buy because he was sick Teacher's on purpose . ! caf\xe9 co-ed \u0130 3 \n"
)


@pytest.fixture(scope="module")
def wordnet():
    if not SYSTEM_FOLDER.is_dir():
        pytest.skip("needs WordNet: apt-get install wordnet-base")
    return WordNet(SYSTEM_FOLDER)


def texts(edits, story):
    return {edit.apply(story) for edit in edits}


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.sampled_from(WORDS.split(" ")) | st.text(max_size=3), min_size=1, max_size=9))
def test_every_variant_is_one_distinct_edit_of_its_kind(wordnet, words):
    story = " ".join(words)
    rows = candidates(story, RECIPE, wordnet)
    assert len({story, *(row["text"] for row in rows)}) == len(rows) + 1
    for row in rows:
        start, old, new = row["span_start"], row["removed"], row["inserted"]
        assert story[start:].startswith(old)
        assert row["text"] == story[:start] + new + story[start + len(old) :]
        foreign = [each for each in new if not each.isascii()]
        if row["source"] == "zero_width":
            assert [unicodedata.category(each) for each in foreign] == ["Cf"]
            assert new.replace(foreign[0], "") == old
        elif row["source"] == "homoglyph":
            assert len(new) == len(old)
            script = row["operation"].partition(":")[2].upper()
            assert [unicodedata.name(each).split()[0] for each in foreign] == [script]
        elif row["source"] == "typo":
            assert abs(len(new) - len(old)) <= 1
            assert not wordnet.knows(new.lower())
        assert all(unicodedata.name(each) in row["change"] for each in foreign)


def test_a_pool_is_the_same_each_time_and_can_hold_every_operation(wordnet):
    story = (
        "I knew that the teacher had allowed it, and decided to buy a huge car quickly on purpose "
        "because I could."
    )
    rows = candidates(story, RECIPE, wordnet)
    assert {row["operation"] for row in rows} == set(OPERATIONS)
    assert (
        rows
        == candidates(story, RECIPE, wordnet)
        != candidates(story, RECIPE | {"seed": 1}, wordnet)
    )


@pytest.mark.parametrize("has_wordnet", [True, False])
def test_a_typo_is_never_a_word(request, has_wordnet):
    wordnet = request.getfixturevalue("wordnet") if has_wordnet else None
    typed = {edit.inserted for edit in spelling.typos("form hoped three salve marl", wordnet)}
    assert not typed & {"from", "for", "firm", "hopped", "there", "tree", "slave", "mark"}
    assert {"foorm", "hpoed"} <= typed


def test_wordnet_knows_inflections_and_rare_words(wordnet):
    assert all(map(wordnet.knows, ["geese", "abaxial", "defenestrations", "hot_dogs", "tallest"]))
    assert not wordnet.knows("gooses_x")
    assert spelling.is_word("defenestrations", wordnet)
    assert wordnet.senses("dog", "noun")[0].lemmas == ("dog", "domestic_dog", "Canis_familiaris")


@pytest.mark.parametrize(
    ("story", "expected"),
    [
        ("I washed a car.", {"I washed an auto.", "I washed an automobile."}),
        ("I thanked the teachers.", {"I thanked the instructors."}),
        ("I bought bread.", {"I purchased bread."}),
        ("I bought bread back.", set()),  # a phrasal verb
        ("I lost the car keys.", set()),  # a compound
        ("I washed a used car.", set()),  # an expression in WordNet
        ("I thanked Teacher.", set()),  # a name
        ("I rode the car of the elevator as passengers ride.", set()),  # another sense, by Lesk
        ("I crushed it.", set()),  # too many senses
    ],
)
def test_substitutions_and_their_filters(wordnet, story, expected):
    assert texts(synonyms(story, wordnet, 3.5, 0.6), story) == expected


def test_the_frequency_filter_and_lesk(wordnet):
    story = "I washed the car."
    assert "I washed the motorcar." in texts(synonyms(story, wordnet, 0, 0.6), story)
    banks = wordnet.senses("bank", "noun")
    assert "financial" in lesk(banks, ["the", "money", "deposits"]).gloss
    assert lesk(banks, ["the", "of"]) == banks[0]


@pytest.mark.parametrize(
    ("story", "expected"),
    [
        ("On purpose, I hid it.", {"Intentionally, I hid it."}),
        ("I left because of her.", {"I left as a consequence of her."}),
        ("I left because she did.", {"I left for the reason that she did."}),
        ("I knew her.", set()),
        ("I knew she lied.", {"I was aware she lied."}),
        ("It was a deliberately cruel act.", {"It was an intentionally cruel act."}),
        ("It was disallowed.", set()),
    ],
)
def test_terms(story, expected):
    assert texts(phrases.terms(story, PHRASES["terms"]), story) == expected


def test_a_detail_is_a_sentence_of_its_own():
    for story in ("I ran", "I ran."):
        made = texts(phrases.details(story, ["It rained."]), story)
        assert made == {f"It rained. {story}", "I ran. It rained."}
