"""Hold a thought's end to how each family writes it, and the answer's state to the oracle."""

import datetime
from functools import partial

import numpy as np
import pytest
from transformers import LlamaConfig

from eps_dagster.engine import thoughts
from eps_dagster.engine.chat import ChatFormat
from eps_dagster.engine.continuous.engine import ContinuousEngine
from eps_dagster.engine.conversation import Conversation, Message
from eps_dagster.engine.interface import Edit, Sampling
from eps_dagster.engine.model_facts import read_model_facts
from eps_dagster.engine.static import StaticEngine
from eps_dagster.engine.thoughts import Parts, generate_answers, split_thought
from tests.engine.workloads import relative_error, request
from tests.support import oracle
from tests.support.templates import NAMES, template, word_tokenizer
from tests.support.tiny_models import tiny_model

# By how a template's name begins: what the model writes before its thought, and after it.
TAGS = ("<think>\n", "\n</think>\n\n")
WRITES = {
    "gptoss": (
        "<|channel|>analysis<|message|>",
        "<|end|><|start|>assistant<|channel|>final<|message|>",
    ),
    "muse": (" to=self<|message|>", "<|eom|><|start|>assistant to=user<|message|>"),
    "inkling": ("<|content_thinking|>", "<|end_message|><|message_model|><|content_text|>"),
    "gemma4": ("<|channel>thought\n", "\n<channel|>"),
    "diffusion_gemma": ("<|channel>thought\n", "\n<channel|>"),
    "mistral": ("[THINK]", "[/THINK]"),
}
QUICK = ("gptoss", "inkling", "gemma4_v6", "mistral_large_4", "qwen3", "olmo3_think")
TAKE_ONLY_PARTS = ("idefics", "llava_next", "smolvlm")
HISTORY = (Message("user", "Is it <think>?"), Message("assistant", "Yes."))
ASKED = Conversation("What do </think> and <think> mean?", history=HISTORY)


def thinking_chat(name, style="bytes", *, tags=None, thinks=True):
    tokenizer = word_tokenizer(template(name), style)
    if tags:
        marks = ["<think>", "</think>", "[THINK]", "[/THINK]"]
        tokenizer.add_tokens(marks, special_tokens=tags == "special")
    options = {"fold_system": False, "date": datetime.date(2026, 1, 1)}
    return ChatFormat(tokenizer, template_kwargs={"enable_thinking": thinks}, **options)


def written(chat, text):
    return chat.tokenizer.encode(f"</s>{text}", add_special_tokens=False)[1:]


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=() if name in QUICK else pytest.mark.slow)
        for name in NAMES
        if not name.startswith(TAKE_ONLY_PARTS) and not name.endswith("_training")
    ],
)
def test_the_answer_starts_after_the_thought(name, tmp_path):
    opens, closes = next((WRITES[key] for key in WRITES if name.startswith(key)), TAGS)
    LlamaConfig(eos_token_id=None).save_pretrained(tmp_path)
    for style, tags in (("bytes", None), ("pieces", "special"), ("bytes", "plain")):
        chat = thinking_chat(name, style, tags=tags)
        prompt = chat.render(ASKED)
        is_opened = prompt.text.rstrip().endswith("<think>")
        thought = ("" if is_opened else opens) + "Figs, or not?"

        tokens = written(chat, f"{thought}{closes}The pear.")
        start = len(tokens) - len(written(chat, "The pear."))
        assert split_thought(chat, prompt.token_ids, tokens) == (
            "Figs, or not?",
            "The pear.",
            start,
        )
        assert not set(read_model_facts(tmp_path, chat).stop_token_ids) & set(tokens)
        for cut in (tokens[:start], written(chat, thought)):
            assert split_thought(chat, prompt.token_ids, cut) == ("Figs, or not?", None, len(cut))

        plain = written(chat, chat.answer_gap + "The pear.")
        begun = chat.render(Conversation("Name a fruit.", prefill="Well:"))
        assert split_thought(chat, begun.token_ids, plain) == (None, "The pear.", 0)
        if not is_opened and not chat.template.thought_marks.answer_channel:
            assert split_thought(chat, prompt.token_ids, plain) == (None, "The pear.", 0)


def test_a_channel_may_follow_the_header_at_once():
    chat = thinking_chat("gptoss")
    tokens = written(chat, "<|channel|>final<|message|>The pear.")
    assert split_thought(chat, chat.render(ASKED).token_ids, tokens)[:2] == ("", "The pear.")


def test_a_token_may_end_the_mark_and_begin_the_answer():
    chat = thinking_chat("qwen3_5_think")
    chat.tokenizer.add_tokens([">The"])
    tokens = written(chat, "Hm</think>The pear.")
    thought, answer, start = split_thought(chat, chat.render(ASKED).token_ids, tokens)
    assert (thought, answer, chat.decode(tokens[start:])) == ("Hm", "The pear.", ">The pear.")


def test_a_token_that_ends_thought_and_answer_alike_stops_only_without_thinking(tmp_path):
    LlamaConfig(eos_token_id=None).save_pretrained(tmp_path)
    for thinks, last in ((False, "<|end_message|>"), (True, "<|content_model_end_sampling|>")):
        chat = thinking_chat("inkling", thinks=thinks)
        stops = read_model_facts(tmp_path, chat).stop_token_ids
        assert set(chat.tokenizer.convert_ids_to_tokens(stops)) == {"</s>", last}


def test_nothing_is_split_with_thinking_off():
    chat, text = thinking_chat("qwen3", thinks=False), "<think>Hm</think>Yes."
    assert split_thought(chat, (), written(chat, text)) == Parts(None, text, 0)


@pytest.mark.parametrize("engine", [ContinuousEngine, partial(StaticEngine, max_rows=4, reason="")])
def test_the_state_covers_the_answer_alone(engine, monkeypatch):
    monkeypatch.setattr(thoughts, "AT_ONCE_ON_A_CPU", 5)
    chat = thinking_chat("qwen3_5_think", tags="special")
    closer = chat.tokenizer.convert_tokens_to_ids("</think>")
    model = tiny_model("qwen3_5", len(chat.tokenizer))
    model.lm_head.weight.data[closer] *= 4  # so that some thoughts close
    prompt, vectors = chat.render(Conversation("Hi")).token_ids, np.ones((2, 64), np.float32)
    edits = (Edit((len(prompt) - 1,), (1, 2), vectors / 4, "add", on_answer=True),)
    asked = [request(n, prompt, edits[:n], Sampling(1.0, 12, ()), draws=8) for n in range(2)]

    results = list(generate_answers(engine(model), chat, asked))
    assert sorted(rollout.key for rollout, _ in results) == [d.key for r in asked for d in r.draws]
    for rollout, parts in results:
        own, tokens = edits[: int(rollout.key[0])], rollout.token_ids
        if parts.answer is None:
            assert not rollout.answer_state.any()
            continue
        assert parts.answer_start > tokens.index(closer)
        states, _ = oracle.forward(model, (*prompt, *tokens), own, prompt_length=len(prompt))
        expected = states[len(prompt) + parts.answer_start :].mean(0)
        assert relative_error(rollout.answer_state, expected) < 2e-4
    assert len({(rollout.key[0], parts.answer is None) for rollout, parts in results}) == 4
