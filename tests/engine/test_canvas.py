import datetime
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from transformers import AutoConfig

from eps_dagster.engine.canvas import CanvasFormat
from eps_dagster.engine.canvas_reader import CanvasReader
from eps_dagster.engine.chat import ChatFormat
from eps_dagster.engine.conversation import Conversation
from eps_dagster.errors import InputError
from tests.order.bidirectional import TURNS, character_tokenizer, save_diffusion, save_masked

LINES = [("x: (", ")"), ("y: (", ")")]
OPTIONS = {"template_kwargs": {}, "fold_system": False, "date": datetime.date(2026, 1, 1)}
SAVERS = {
    "roberta": save_masked,
    "bert": partial(save_masked, architecture="bert"),
    "diffusion": save_diffusion,
}


def form_of(folder):
    return CanvasFormat.load(folder, partial(ChatFormat.load, folder, **OPTIONS))


@pytest.fixture(scope="module", params=SAVERS)
def loaded(request, tmp_path_factory):
    folder = SAVERS[request.param](tmp_path_factory.mktemp(request.param))
    form = form_of(folder)
    return form, CanvasReader.load(folder, form.reader, dtype="float32", device="cpu", max_rows=3)


def plain_logprobs(model, canvas):
    token_ids = torch.tensor([canvas.token_ids])
    if canvas.start:
        prompt, rest = token_ids[:, : canvas.start], token_ids[:, canvas.start :]
        logits = model(input_ids=prompt, decoder_input_ids=rest).logits
    else:
        logits = model(input_ids=token_ids).logits
    whole = logits[0].log_softmax(-1).detach().numpy()
    return [whole[slot - canvas.start, list(canvas.labels)] for slot in canvas.slots]


def test_batches_equal_plain_passes_one_at_a_time(loaded):
    form, reader = loaded
    rng = np.random.default_rng(0)
    canvases = [
        form.lay_out(
            Conversation("".join(rng.choice(list("abc d"), rng.choice([9, 30])))),
            LINES[: rng.integers(1, 3)],
            "ABCD"[: rng.integers(2, 5)],
            noise,
        )
        for noise in range(24)
    ]
    found = dict(reader.read(canvases))
    assert sorted(found) == list(range(24))
    for index, canvas in enumerate(canvases):
        logprobs = [readout.logprobs for readout in found[index]]
        np.testing.assert_allclose(logprobs, plain_logprobs(reader.model, canvas), atol=1e-4)


def test_the_first_slot_sees_the_second(loaded):
    form, reader = loaded
    canvas = form.lay_out(Conversation("Which?"), LINES, "AB", 0)
    token_ids = list(canvas.token_ids)
    token_ids[canvas.slots[1]] = canvas.labels[0]
    found = dict(reader.read([canvas, replace(canvas, token_ids=tuple(token_ids))]))
    assert np.abs(found[0][0].logprobs - found[1][0].logprobs).max() > 1e-3


def test_a_masked_canvas_has_a_mask_in_each_slot_and_nowhere_else(tmp_path):
    form = form_of(save_masked(tmp_path))
    canvas = form.lay_out(Conversation("Is <mask> text?", "Be brief."), LINES, "AB", 0)
    assert form.text(canvas) == "<bos>Be brief.\n\nIs <mask> text?\n\nx: (<mask>)\ny: (<mask>)<eos>"
    masks = [
        at for at, token in enumerate(canvas.token_ids) if token == form.tokenizer.mask_token_id
    ]
    assert tuple(masks) == canvas.slots and form.window == 400


@pytest.mark.parametrize("template_thinks", [False, True])
def test_a_diffusion_canvas_has_one_empty_thought_noise_and_padding(tmp_path, template_thinks):
    thought = "<|channel>thought\n<channel|>"
    template = TURNS.replace("model\n", "model\n" + thought * template_thinks)
    form = form_of(save_diffusion(tmp_path, template))
    first, again, other = (form.lay_out(Conversation("Q?"), LINES, "AB", n) for n in (0, 0, 1))
    assert first == again and (len(first.token_ids) - first.start) % 16 == 0
    changed = np.flatnonzero(np.subtract(first.token_ids, other.token_ids))
    assert tuple(changed) == first.slots

    token_ids = np.array(first.token_ids)
    token_ids[list(first.slots)] = first.labels
    assert form.text(replace(first, token_ids=tuple(token_ids))).replace("<pad>", "") == (
        f"<bos><|turn>user\nQ?<turn|>\n<|turn>model\n{thought}x: (A)\ny: (B)<turn|>"
    )


def causal_form(merges=()):
    tokenizer = character_tokenizer(merges)
    chat = partial(ChatFormat, tokenizer, **OPTIONS)
    return CanvasFormat(AutoConfig.for_model("gpt2"), tokenizer, chat)


def test_a_causal_prompt_ends_where_its_label_would_begin():
    form = causal_form(merges=[(" ", "A"), (" ", "B")])
    canvas = form.lay_out(Conversation("Q?"), [("Answer: ", ".")], "AB", 0)
    assert form.text(canvas) == "<bos>Q?\n\nAnswer:"
    assert form.tokenizer.convert_ids_to_tokens(list(canvas.labels)) == [" A", " B"]


@pytest.mark.parametrize(
    ("labels", "merges", "message"),
    [
        (["A", "yes"], [], "'yes' is 3 tokens"),
        (["A", "é"], [], "'é' is no token of its own"),
        (["A", "B"], [("(", "B")], "'B' is no token of its own"),
    ],
)
def test_a_label_that_is_not_one_token_is_named(labels, merges, message):
    with pytest.raises(InputError, match=message):
        causal_form(merges).labels(("Answer: (", ")"), labels)


def test_an_encoder_decoder_is_refused():
    with pytest.raises(InputError, match="encoder-decoder"):
        CanvasFormat(AutoConfig.for_model("bart"), character_tokenizer(), chat=None)
