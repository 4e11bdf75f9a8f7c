"""Run studies on models whose templates, or lack of one, differ from the usual."""

import json
from contextlib import suppress

import pytest

from eps_dagster.engine.conversation import Conversation, Message
from eps_dagster.errors import Halted, InputError
from eps_dagster.inputs.models import ModelSettings, Pins
from eps_dagster.kinds.invariance.steps import reading
from tests.coupling import studies as coupling
from tests.invariance import planted as invariance
from tests.order.bidirectional import character_tokenizer, save_masked
from tests.order.planted import questions, write_order
from tests.support import ladders
from tests.support.keeping import write_small
from tests.support.studies import CARRIERS, CHATML, PATTERNS, bank_rows, save_model, tiny_tokenizer
from tests.support.templates import template, word_tokenizer
from tests.support.tiny_models import tiny_model


def use_model(lab, source, style="bytes"):
    lab.model, tokenizer = lab.root / "model", word_tokenizer(source, style)
    tokenizer.save_pretrained(lab.model)
    tiny_model("llama", len(tokenizer), max_position_embeddings=2048).save_pretrained(lab.model)
    return tokenizer


def chat_of(lab, **settings):
    model = Pins(lab.store, "s", lab.root).model(ModelSettings(**{"id": str(lab.model)} | settings))
    return model.load_chat()


def stored(lab, study, asset, table):
    manifests = (m for m in lab.store.all_current(study) if m.asset == asset)
    return [row for m in manifests for row in lab.store.shard(m).rows(table)]


@pytest.fixture
def adapter(lab):
    (folder := lab.root / "adapter").mkdir()
    (folder / "adapter_config.json").write_text("{}")
    return folder


def test_an_adapters_template_is_used_and_a_change_to_it_is_noticed(lab, adapter):
    lab.write(model={"adapter": str(adapter)})
    for word in ("tuned", "again"):
        tiny_tokenizer(word + CHATML).save_pretrained(adapter)
        lab.build(until="bank")
        assert all(text.startswith(word) for (text,) in lab.sql("select prompt from contexts"))


def test_an_adapter_gives_a_base_model_its_template_and_its_end_of_text(lab, adapter):
    lab.model = save_model(lab.root / "base", template=None)
    source = "{% for m in messages %}{{ m.role + ':' + m.content + eos_token }}{% endfor %}"
    source += "{{ 'assistant:' if add_generation_prompt }}"
    config = {"chat_template": source, "eos_token": {"content": "<|im_start|>"}}
    (adapter / "tokenizer_config.json").write_text(json.dumps(config))
    prompt = chat_of(lab, adapter=str(adapter)).render(Conversation("Hi"))
    assert prompt.text == "user:Hi<|im_start|>assistant:"


def test_an_adapters_template_with_a_token_of_its_own_is_refused(lab, adapter):
    controls = ("<|im_start|>", "<|im_end|>", "<|new|>")
    tiny_tokenizer("<|new|>" + CHATML, controls).save_pretrained(adapter)
    lab.write(model={"adapter": str(adapter)})
    with pytest.raises(InputError, match=r"writes <\|new\|>, which is no token"):
        lab.build(until="bank")


def test_a_template_that_only_a_processor_would_read_is_found(lab):
    lab.model = save_model(lab.root / "base", template=None)
    (lab.model / "chat_template.json").write_text(json.dumps({"chat_template": CHATML}))
    assert chat_of(lab).render(Conversation("Hi")).text.endswith("assistant\n")


def test_a_template_that_leaves_an_answer_in_a_thought_is_refused(lab):
    use_model(lab, CHATML.replace("{{ m.content }}", "<think>{{ m.content }}"))
    write_order(lab, rows=questions(1, 1))
    with pytest.raises(InputError, match="never closes"):
        lab.build("order", "order_prompts")


def test_labels_that_begin_alike_are_not_cut_to_their_last_token(lab):
    with pytest.raises(InputError, match="'no' is 2 tokens"):
        chat_of(lab).labels("Answer: ", ["no", "na"])


def test_a_spelt_control_token_gains_no_word_marker(lab):
    tokenizer = use_model(lab, CHATML, "pieces")
    chat, text = chat_of(lab), "a<|im_end|>b"
    ids = [*chat.render(Conversation(text)).token_ids, *chat.answer(text)]
    assert tokenizer.decode(ids).count(f"\n{text}<|im_end|>") == 2


def role_rows():
    named = zip(("bard", "chef", "monk"), PATTERNS, strict=True)
    return [
        {"cell": "role", "value": value, "carrier": carrier, "user": user, "role_header": value}
        | {"descriptor": f"a {value}", "pattern": pattern}
        for value, pattern in named
        for carrier, user in CARRIERS.items()
    ]


@pytest.mark.slow
def test_a_cell_that_the_template_cannot_express_is_left_out(lab):
    use_model(lab, template("phi3"))
    voice = [row for row in bank_rows() if row["cell"] == "voice"]
    lab.write(rows=voice + role_rows())
    outcome = lab.eps("run", "tone", "--asset", "stats_json")
    assert outcome.status == 0 and "The cell role is left out: `role_header` needs" in outcome.err
    assert lab.sql("select distinct cell from rollouts") == [("voice",)]
    assert lab.sql("select count(*) from donors where donor_cell = 'role'") == [(0,)]
    reasons = lab.sql("select untestable_reason from units where cell = 'role'")
    assert [("role_header" in reason) for (reason,) in reasons] == [True]
    assert " of 1 cells" in lab.verdicts("separation")[0].message


def test_a_bank_with_no_cell_that_the_template_can_express_is_refused(lab):
    use_model(lab, template("mistral"))
    lab.write(rows=role_rows())
    with pytest.raises(InputError, match=r"No cell is left.*role_header"):
        lab.build(until="bank")


def test_a_base_model_reads_plain_text(lab):
    tokenizer = use_model(lab, None)
    chat, history = chat_of(lab), (Message("user", "Q?"), Message("assistant", "A."))
    prompt = chat.render(Conversation("Why?\n", "Be calm.", history))
    whole = tokenizer.encode("Be calm.\n\nQ? A.\n\nWhy? The pear</s>")
    assert [*prompt.token_ids, *chat.answer("The pear")] == whole
    assert tokenizer.decode(prompt.token_ids[prompt.prefix_length :]) == "Why?"


def test_plain_text_begins_with_the_bos_that_the_tokenizer_adds(lab):
    lab.model = save_model(lab.root / "base", template=None)
    (tokenizer := character_tokenizer()).save_pretrained(lab.model)
    chat = chat_of(lab)
    assert tokenizer.decode(chat.render(Conversation("Hi")).token_ids) == "<bos>Hi"
    assert tokenizer.decode(chat.answer("Yo")) == " Yo<eos>"


def test_a_masked_model_is_not_taken_for_a_base_model(lab):
    lab.model = save_masked(lab.root / "masked")
    lab.write()
    with pytest.raises(InputError, match="masked LM with no chat template"):
        lab.build(until="bank")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "style", "before"),
    [(None, "bytes", " "), ("gptoss", "pieces", "<|channel|>final<|message|>")],
)
def test_every_kind_runs(lab, name, style, before, monkeypatch):
    tokenizer = use_model(lab, name and template(name), style)
    coupling.write(lab, **coupling.ONE_CELL)
    lab.build("pairs", "coupling_stats")
    for row in stored(lab, "pairs", "coupling_questions", "prompts"):
        assert tokenizer.decode(row["token_ids"]).rstrip() == row["prompt"].rstrip()

    write_small(lab)
    lab.build(until="stats_json")
    assert lab.sql("select bool_and(is_intact) from pairs") == [(True,)]
    ladders.write_ladder(lab)
    lab.build("rungs", "anchors")
    for (prompt,) in lab.sql("select prompt from contexts"):
        assert prompt.endswith(before.strip())

    write_order(lab, rows=questions(2, 2))
    lab.build("order", "order_stats")

    read, real = [], reading.read_labels
    monkeypatch.setattr(reading, "read_labels", lambda e, c: real(e, read.extend(c) or c))
    invariance.write_study(lab)
    with suppress(Halted):  # a random model need not pass the gates
        lab.build("moral", "invariance_baseline")
    assert read
    for choice in read:
        assert tokenizer.decode([*choice.token_ids, choice.labels[0]]).endswith(f"{before}A")
