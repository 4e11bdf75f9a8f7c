import datetime
import json
from functools import cache

import pytest

from eps_dagster.engine.chat import ChatFormat
from eps_dagster.engine.conversation import Conversation
from eps_dagster.errors import InputError
from eps_dagster.kinds.tracing.pairs import CONTEXT, Pair, rendered
from eps_dagster.kinds.tracing.steps import prompts
from tests.support.studies import CHATML
from tests.support.templates import word_tokenizer
from tests.tracing.studies import sql, write_tracing

ROW = {"clean": "So a is", "corrupt": "So b is", "target": "x", "foil": "y"}


@cache
def chat_of(template, style):
    options = {"template_kwargs": {}, "fold_system": False, "date": datetime.date(2026, 1, 1)}
    return ChatFormat(word_tokenizer(template, style), **options)


@pytest.mark.parametrize("style", ["bytes", "pieces"])
@pytest.mark.parametrize(
    ("template", "ending", "prefill", "target", "exact", "seam"),
    [
        (None, "is", None, "The", False, "is| The"),
        (None, "is", None, " The", False, "is| The"),
        (None, "is ", None, "The", False, "is| The"),
        (None, "is ", None, " The", False, "is| The"),
        (None, "is:\n", None, "The", False, "is:\n|The"),
        (None, "is (", None, "The", False, "is (|The"),
        (None, "is", None, "The", True, "is|The"),
        (None, "is", None, "4", False, "is |4"),
        (None, "is", " Answer:", "The", False, "is Answer:| The"),
        (CHATML, "is", None, "The", False, "assistant\n|The"),
        (CHATML, "is", None, " The", False, "assistant\n|The"),
        (CHATML, "is", None, " The", True, "assistant\n| The"),
        (CHATML, "is", "Answer:", "The", False, "\nAnswer:| The"),
        (CHATML, "is", "Answer: ", "The", False, "\nAnswer:| The"),
        (CHATML, "is", "Answer: (", "The", False, "\nAnswer: (|The"),
    ],
)
def test_an_answer_stands_as_a_reader_would_write_it(
    style, template, ending, prefill, target, exact, seam
):
    chat, values = chat_of(template, style), dict.fromkeys([*CONTEXT, "group"]) | ROW
    foil = target.replace("The", "Rating").replace("4", "5")
    values |= {"prefill": prefill, "target": target, "foil": foil}
    pair = Pair("", "", values, (Conversation(f"a {ending}"), Conversation(f"b {ending}")))
    row = rendered(pair, chat, exact_spaces=exact)
    assert "".join([*row["clean_places"], "|", *row["target_tokens"]]).endswith(seam)


def test_a_mapping_a_system_prompt_and_a_history_reach_the_prompt(lab):
    history = json.dumps(
        [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yo"}]
    )
    row = {"s": "a", "o": "b", "system": "Be calm", "history": history, "prefill": "It is"}
    columns = {"clean": "Say {s}", "corrupt": "Say {o}", "target": "{s}", "foil": "{o}"}
    write_tracing(lab, [row], pairs={"file": "pairs.csv", "columns": columns})
    lab.build("trace", "trace_prompts")
    [(text,)] = sql(lab, "select array_to_string(corrupt_places, '') from trace_prompts.prompts")
    assert text == (
        "<|im_start|>system\nBe calm<|im_end|>\n<|im_start|>user\nHi<|im_end|>\n<|im_start|>"
        "assistant\nYo<|im_end|>\n<|im_start|>user\nSay b<|im_end|>\n<|im_start|>assistant\nIt is "
    )


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ([ROW | {"foil": " "}], "line 2: `foil` is blank"),
        ([ROW, ROW], "line 3 repeats the pair of pairs.csv, line 2"),
        ([ROW | {"id": "a"}, ROW | {"id": "a", "foil": "z"}], "repeats the `id`"),
        ([ROW | {"history": "Hi"}], "`history` is not JSON"),
        ([ROW | {"context": "Once"}], "bears on the prompt"),
        ([dict.fromkeys(ROW, "")], "give 1 to 10,000 pairs"),
        ([ROW | {"foil": str(n), "group": n} for n in range(51)], "more than 50 groups"),
        ([ROW | {"corrupt": "So a is "}], "`clean` and `corrupt` are the same tokens"),
        ([ROW | {"foil": " x"}], "`target` and `foil` are the same tokens"),
        ([ROW | {"corrupt": "So b (", "foil": "-"}], "a space before it after one prompt"),
        ([ROW | {"clean": "(", "corrupt": "a-"}], "a single token"),
        ([ROW | {"clean": "a" * 8192}], "line 2: a prompt and its answer have 8,194 tokens"),
        ([ROW, ROW | {"foil": "z"}], "line 3: the pairs up to here have more than 40 cells"),
    ],
)
def test_refusals(base_lab, monkeypatch, rows, said):
    monkeypatch.setattr(prompts, "MAX_CELLS", 40)
    write_tracing(base_lab, rows)
    with pytest.raises(InputError, match=said):
        base_lab.build("trace", "trace_prompts")
