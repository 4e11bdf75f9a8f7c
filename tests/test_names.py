import re
from urllib.parse import unquote

from hypothesis import given, settings
from hypothesis import strategies as st

from eps_dagster.names import escape

NAMES = st.text(st.sampled_from("ab_-~%/.:| é5F\n"), min_size=1) | st.text(min_size=1)
seeded = settings(derandomize=True, database=None)


def unescape(escaped):
    return unquote(escaped.replace("~", "%"))


@seeded
@given(NAMES)
def test_escaping_is_reversible_and_safe(name):
    assert unescape(escape(name)) == name
    assert re.fullmatch(r"[\w~][\w~-]*", escape(name))


@seeded
@given(st.lists(NAMES, min_size=1, max_size=3))
def test_a_partition_key_splits_back_into_its_names(names):
    assert list(map(unescape, "__".join(map(escape, names)).split("__"))) == names


def test_an_ordinary_name_stays_as_typed():
    assert escape("load_instr-format_l3") == "load_instr-format_l3"
