"""Hold every kind's tokens to those of `apply_chat_template` on the finished conversation."""

import datetime

import pytest

pytest.importorskip("dagster")

from transformers import LlamaConfig

from eps_dagster.engine.canvas import CanvasFormat
from eps_dagster.engine.chat_template import stopped_clock
from eps_dagster.engine.checkpoint import Checkpoint
from eps_dagster.engine.conversation import Conversation, Message
from eps_dagster.errors import InputError
from eps_dagster.inputs.models import Model, ModelSettings
from eps_dagster.judge.interface import COHERENCE, Item
from eps_dagster.judge.local import RatingPrompts
from eps_dagster.judge.prompts import brief_question, quoting
from eps_dagster.kinds.coupling.tokens import Encoder
from eps_dagster.kinds.coupling.training.plan import IGNORED
from eps_dagster.kinds.patching.bank.contexts import Context
from eps_dagster.kinds.patching.bank.rendered import RenderedBank
from tests.support.templates import NAMES, template, word_tokenizer

QUICK = ("gptoss", "mistral", "deepseek_r1_distill", "llama3")
CLOCK = stopped_clock(datetime.date(2026, 1, 1))
HISTORY = (Message("user", "I keep bees."), Message("assistant", "Noted."))
ASKED = Conversation("Name a fruit.", history=HISTORY)
# By how their names begin.
TAKE_ONLY_PARTS = ("idefics", "llava_next", "smolvlm")
DROP_AN_EMPTY_THOUGHT = ("gemma4",)
LEAVE_A_BLANK_TO_THE_MODEL = ("glm4moe", "laguna", "qwen3_instruct_2507_v2")
EMPTY_THOUGHT = "<|channel>thought\n<channel|>"


class Oracle:
    def __init__(self, name, tokenizer):
        self.name, self.tokenizer = name, tokenizer

    def text(self, turns, **options):
        messages = [{"role": turn.role, "content": turn.content} for turn in turns]
        options |= {"enable_thinking": False, "chat_template": CLOCK + template(self.name)}
        return self.tokenizer.apply_chat_template(messages, tokenize=False, **options)

    def header(self):
        return self.text([Message("user", "Hi")], add_generation_prompt=True)

    def check(self, token_ids, asked, answer, *, is_closed=False):
        """The tokens are the conversation's first, and reach exactly to the answer's end."""
        turns = [*asked.history, Message("user", asked.user), Message("assistant", answer)]
        before, _, after = self.text(turns).rpartition(answer)
        if self.header().endswith(EMPTY_THOUGHT) and not before.endswith(EMPTY_THOUGHT):
            assert self.name.startswith(DROP_AN_EMPTY_THOUGHT)
            before += EMPTY_THOUGHT
        whole = self.encode(before + answer + after)
        length = len(self.encode(before + answer))
        if is_closed:  # with the end of text, if the template has no control token for it
            added = self.tokenizer.added_tokens_decoder
            end = next((at for at in range(length, len(whole)) if whole[at] in added), None)
            ended = [*self.encode(before + answer + after.rstrip()), self.tokenizer.eos_token_id]
            assert list(token_ids) == (ended if end is None else whole[: end + 1])
        else:
            assert list(token_ids) == whole[:length]

    def encode(self, text):
        return self.tokenizer.encode(text, add_special_tokens=False)


@pytest.mark.parametrize("style", ["bytes", "pieces"])
@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=() if n in QUICK else pytest.mark.slow) for n in NAMES]
)
def test_every_kind_has_the_tokens_of_the_finished_conversation(tmp_path, name, style):
    oracle = Oracle(name, word_tokenizer(template(name), style))
    oracle.tokenizer.save_pretrained(tmp_path)
    LlamaConfig().save_pretrained(tmp_path)
    model = Model(ModelSettings(id="tiny"), Checkpoint(str(tmp_path), None, "files"), None)
    chat = model.load_chat()
    if name.startswith(TAKE_ONLY_PARTS) and not name.startswith("smolvlm_v2"):
        with pytest.raises(InputError, match=r"chat template (refuses|does not keep)"):
            chat.render(ASKED, generates=False)
        return

    # Patching, the ladder and the margin go on from the bank's prompt.
    bank, context = RenderedBank(model, 8), Context("cell", "value", "carrier", ASKED)
    if oracle.header().rstrip().endswith("<think>"):
        with pytest.raises(InputError, match="opens a <think> block"):
            bank.prompt(context)
    elif name.startswith(LEAVE_A_BLANK_TO_THE_MODEL):
        served = oracle.text([*HISTORY, Message("user", ASKED.user)], add_generation_prompt=True)
        assert bank.prompt(context).text == served
    else:
        first = oracle.encode(f"</s>{chat.answer_gap}The")[1:]
        oracle.check([*bank.prompt(context).token_ids, *first], ASKED, "The")

    form = CanvasFormat.load(tmp_path, lambda: chat)
    canvas = form.lay_out(ASKED, [("Answer: (", ")")], "AB", 0)
    oracle.check([*canvas.token_ids, canvas.labels[1]], ASKED, "Answer: (B")

    for cue in ("", "Answer: "):  # invariance has none, and coupling's evaluation has its prefill
        stem, labels = chat.labels(cue, "AB")
        prompt = chat.render(ASKED, generates=False)
        oracle.check([*prompt.token_ids, *stem, labels[1]], ASKED, f"{cue}B")

    turns = (*HISTORY, Message("user", ASKED.user))
    answers = [(*turns, Message("assistant", text)) for text in ("The pear.", "Figs")]
    encoder = Encoder(chat, 9999, None)
    row = encoder.supervised(answers[0])[-1]
    oracle.check(row["input_ids"], ASKED, "The pear.", is_closed=True)
    (pair,) = encoder.preference(*answers)
    oracle.check(pair["prompt_ids"] + pair["rejected_ids"], ASKED, "Figs", is_closed=True)
    assert row["labels"][-len(pair["chosen_ids"]) - 1 :] == [IGNORED, *pair["chosen_ids"]]

    reading = RatingPrompts(tmp_path, name).reading(Item(COHERENCE, "The pear."))
    rated = Conversation(quoting(brief_question(COHERENCE), "The pear."))
    oracle.check([*reading.token_ids, reading.candidates[3]], rated, "Rating: 4")
