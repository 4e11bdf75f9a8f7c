"""Use a loaded model as a notebook does, and hold it to plain hooks."""

import numpy as np
import pytest
import torch
from scipy.special import log_softmax
from transformers import AutoModelForCausalLM

import eps_dagster as eps
from eps_dagster.engine.continuous.engine import ContinuousEngine
from eps_dagster.engine.interface import Edit, Request, Sampling
from eps_dagster.engine.static import StaticEngine
from eps_dagster.engine.taps import Taps
from tests.support import oracle
from tests.support.studies import CHATML, save_model

V = np.random.default_rng(0).normal(size=(4, 64)).astype(np.float32)
PROMPTS = ["Tea?", "Which way now?"]


def loaded(folder, architecture, template=CHATML, **settings):
    save_model(folder, architecture, template=template)
    plain = AutoModelForCausalLM.from_pretrained(folder)
    return eps.load_model(folder, **{"dtype": "float32", **settings}), plain


@pytest.fixture(scope="module")
def hybrid(tmp_path_factory):
    return loaded(tmp_path_factory.mktemp("hybrid"), "qwen3_5")


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return loaded(tmp_path_factory.mktemp("base"), "gpt2", template=None)


@pytest.fixture(params=["hybrid", "base"])
def either(request):
    return request.getfixturevalue(request.param)


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=2e-3, rtol=2e-3)


def test_a_prompt_is_a_string_messages_or_ids(hybrid, base):
    model, _ = hybrid
    turns = [{"role": "system", "content": "Be dry."}, {"role": "user", "content": "Tea?"}]
    begun = [*turns, {"role": "assistant", "content": "I would"}]

    def text(prompt):
        return model.tokenizer.decode(model.tokens(prompt))

    template = model.tokenizer.apply_chat_template
    assert text("Tea?") == template(turns[1:], add_generation_prompt=True, tokenize=False)
    assert text(begun) == template(begun, continue_final_message=True, tokenize=False)
    assert model.tokens(torch.tensor([5, 6])) == model.tokens(np.array([5, 6])) == [5, 6]
    assert base[0].tokens("Tea? ") == base[0].tokenizer.encode("Tea? ")
    assert model.logits("Tea?").shape == model.logits(turns).shape == model.logits([5, 6]).shape


def cases(length):
    """Pair edits as a user writes them with what they mean."""
    every, last = tuple(range(length)), (length - 1,)
    own = np.stack([V, -V])
    return [
        (eps.Add(V[0], [1], "answer", dose=2), Edit(last, (1,), 2 * V[:1], "add", True)),
        (eps.Add(torch.tensor(V), [2, 0], "prompt"), Edit(every, (2, 0), V[[2, 0]], "add")),
        (eps.ProjectOut(V, "all", "all"), Edit(every, (0, 1, 2, 3), V, "project_out", True)),
        (eps.Replace(own, [1], [-2, 0]), Edit((length - 2, 0), (1,), own[:, [1]])),
        (eps.Replace(V, [2], [-1], site="mlp"), Edit(last, (2,), V[[2]], site="mlp")),
        (
            eps.Add(V[0], [1], "prompt", site="head", heads=[3, 1]),
            Edit(every, (1,), V[:1, np.r_[48:64, 16:32]], "add", site="head", heads=(3, 1)),
        ),
    ]


@pytest.mark.parametrize("chosen", [[0], [1], [2, 0], [3, 4, 5, 0]], ids=str)
def test_every_method_equals_plain_hooks(either, chosen):
    model, plain = either
    edits = [cases(9)[index][0] for index in chosen]

    states, logits = model.states(PROMPTS, [1, -1], edits=edits), model.logits(PROMPTS, edits=edits)
    logprobs = model.logprobs(PROMPTS, ["Yes", [7, 8]], edits=edits)
    answers = model.generate(PROMPTS, edits=edits, temperature=0, max_new_tokens=4)

    for index, given in enumerate([tuple(model.tokenizer.encode("Yes")), (7, 8)]):
        ids = tuple(model.tokens(PROMPTS[index]))
        meant = tuple(cases(len(ids))[each][1] for each in chosen)
        asked = Request(ids, meant, Sampling(0, 4, (model.tokenizer.eos_token_id,)), ())
        all_states, all_logits = oracle.forward(plain, ids, meant)
        close(states[index], all_states[[1, -1]])
        close(logits[index], all_logits[-1])
        forced = log_softmax(oracle.teacher_forced(plain, asked, given)[1], axis=1)
        close(logprobs[index], forced[range(len(given)), given])
        answer = answers[index]
        assert answer.token_ids == oracle.greedy(plain, asked)
        assert answer.text == model.tokenizer.decode(answer.token_ids, skip_special_tokens=True)
        close(answer.state, oracle.teacher_forced(plain, asked, answer.token_ids)[0])


@pytest.mark.parametrize("site", ["block", "attention", "mlp", "head"])
def test_states_that_were_read_can_be_patched_in(hybrid, site):
    model, _ = hybrid
    (donor,) = model.states(["Tea?"], "prompt", site=site)
    heads = range(4) if site == "head" else ()
    edits = [eps.Replace(donor, "all", "prompt", site=site, heads=heads)]

    close(model.states(["Jam!"], "prompt", site=site, edits=edits)[0], donor)
    assert np.isnan(donor).all(axis=(0, 2)).tolist() == [site == "head", False] * 2


def test_a_list_of_lists_gives_each_prompt_its_own(hybrid):
    model, _ = hybrid
    edits = [[], [eps.Add(V, [1], [-1])]]

    together = model.states(PROMPTS, [[0], [-1]], edits=edits)

    close(together[0], model.states(PROMPTS[:1], [0])[0])
    close(together[1], model.states(PROMPTS[1:], edits=edits[1])[0])


def test_draws_are_paired_across_edits_and_batches_but_never_repeated(hybrid):
    model, _ = hybrid

    def texts(prompts, **options):
        return [each.token_ids for each in model.generate(prompts, max_new_tokens=5, **options)]

    both = texts(PROMPTS, draws=2)

    assert len(set(both)) == 4
    assert texts(PROMPTS[1:], draws=2) == texts(PROMPTS[1:] * 2) == both[2:]
    assert texts(PROMPTS[:1] * 2, edits=[[], [eps.Add(V, [0], "all", dose=0)]]) == both[:1] * 2
    assert texts(PROMPTS, draws=2, seed=1) != both


def test_an_empty_answer_has_no_state(hybrid):
    model, plain = hybrid
    stop = 50 * plain.lm_head.weight[model.tokenizer.eos_token_id]

    (answer,) = model.generate("Tea?", edits=[eps.Replace(stop, [3], [-1])], temperature=0)

    assert (answer.text, answer.stop_reason) == ("", "stop") and np.isnan(answer.state).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"edits": [eps.Add(V[0, :9], [1], "all")]}, r"shape \[9\]. This model takes \[64\]"),
        ({"edits": [eps.Add(V[:2], [1, 2], "all")]}, "a row for every one of its layers"),
        ({"edits": [eps.Add(V[None], [1], [-1])]}, r"shape \[1, 4, 64\]"),
        (
            {"edits": [eps.Replace(V[None], [1], [-1, -2])]},
            "states for 1 positions, but it edits 2",
        ),
        ({"edits": [eps.Replace(V[None], [1], "answer")]}, "edits every token of the answer"),
        ({"edits": [eps.Add("up", [1], "all")]}, "array or a tensor"),
        ({"edits": [eps.Add(V * np.nan, [1], "all")]}, "not all finite"),
        ({"edits": [eps.Add(V, [1], "all", dose=np.inf)]}, "finite number"),
        ({"edits": [eps.Add(V, [4], "all")]}, "no layer 4: they are 0 to 3"),
        ({"edits": [eps.Add(V, [-1], "all")]}, "no layer -1"),
        ({"edits": [eps.Add(V, [], "all")]}, "name one or more"),
        ({"edits": [eps.Add(V, 2, "all")]}, "layers must be a list"),
        ({"edits": [eps.Add(V, [1.5], "all")]}, "whole numbers"),
        ({"edits": [eps.Add(V, [1], [30])]}, "Prompt 1: edit 0: The position 30 is outside its"),
        ({"edits": [eps.Add(V, [1], "last")]}, "prompt, answer or all"),
        ({"edits": [eps.Add(V, [1], [-1], site="ffn")]}, "block, attention, mlp, head"),
        ({"edits": [eps.Add(V, [1], "all", site="mlp")]}, "only in the prompt"),
        ({"edits": [eps.Add(V, [0], [-1], site="head", heads=[0])]}, "Layer 0 has no site"),
        ({"edits": [[], [], []]}, "2 prompts, but 3 lists of edits"),
        ({"edits": [V]}, "2 prompts, but 1 lists of edits"),
        ({"edits": [None]}, "Give Add, ProjectOut or Replace"),
        ({"prompts": []}, "no prompts"),
        ({"prompts": ["Tea?", []]}, "Prompt 1: it has no tokens"),
        ({"prompts": ["Tea?", [999]]}, "token id 999"),
        ({"prompts": [[{"role": "tool", "content": "4"}]]}, r"roles are \['tool'\]"),
        ({"prompts": [[{"role": "user", "content": "Hi", "name": "x"}]]}, "A message has"),
        ({"draws": 0}, "at least 1"),
        ({"temperature": "hot"}, "temperature is hot"),
        ({"max_new_tokens": 9000}, "exceed the model's"),
    ],
)
def test_a_wrong_argument_is_refused_before_any_work(hybrid, arguments, message, monkeypatch):
    for engine in (ContinuousEngine, StaticEngine):
        monkeypatch.delattr(engine, "generate")

    with pytest.raises(eps.EpsError, match=message):
        hybrid[0].generate(**{"prompts": PROMPTS[::-1], **arguments})


def test_what_does_not_line_up_is_refused(hybrid):
    with pytest.raises(eps.EpsError, match="one array needs the same number"):
        hybrid[0].states(PROMPTS, "prompt")
    with pytest.raises(eps.EpsError, match="2 prompts, but 1 continuations"):
        hybrid[0].logprobs(PROMPTS, ["Yes"])


@pytest.mark.parametrize("method", ["generate", "logits"])
def test_an_edit_that_does_not_land_gives_no_result(hybrid, method, monkeypatch):
    monkeypatch.setattr(Taps, "edit", lambda *_: None)

    with pytest.raises(eps.EpsError, match="did not reach the next layer"):
        getattr(hybrid[0], method)(PROMPTS, edits=[eps.Add(V, [1], [-1])])


def test_loading_says_why_a_model_takes_a_slower_path(tmp_path):
    with pytest.warns(UserWarning, match="attention interface 0 times, so it runs in static"):
        eps.load_model(save_model(tmp_path, "bloom"), dtype="float32")


def test_a_model_loads_with_a_studys_keys_and_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, _ = loaded(tmp_path / "tiny", "llama", dtype="bfloat16", path="general")

    assert "bfloat16 on cpu, general path" in repr(model)
    assert model.logits("Tea?").dtype == np.float32
    assert [path.name for path in tmp_path.iterdir()] == ["tiny"]
    with pytest.raises(eps.EpsError, match=r"no setting `dtyp`. There are: id, revision"):
        eps.load_model("tiny", dtyp="float32")
    with pytest.raises(eps.EpsError, match=r"^dtype: "):
        eps.load_model("tiny", dtype="int4")
