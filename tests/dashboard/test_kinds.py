"""A kind from another package may bring pages, no pages, or broken ones."""

import sys
from importlib import import_module

import pytest

from eps_dagster.core.registry import registry
from eps_dagster.extend import Kind
from eps_dagster.store.manifest import Manifest
from tests.dashboard.visiting import HOSTILE, Page, Visitor, path_of, serving

OWN_PAGES = """
from eps_dagster.extend import KindPages, Page, Section

count = lambda snapshot: {"n": len(snapshot.of("grid"))}
hello = Page(lambda visit: {}, "theirs/hello.html", in_menu=True, report_parameters=())
PAGES = KindPages(overview=Section(count, "theirs/overview.html"), pages={"hello": hello})
"""


@pytest.fixture
def install(copy, tmp_path_factory, monkeypatch):
    """Store some results of `tone` again as `other`, a study of the kind `theirs`."""
    figure = copy.store.current("tone", "figures", "f_by_type")
    shards = (each for asset in ("bank", "grid") for each in copy.store.all_current("tone", asset))
    for manifest in (figure, *shards):
        stored = manifest.as_stored()
        recipe = stored["recipe"] | {"step": f"theirs/{manifest.asset}"}
        copy.store.commit(Manifest.model_validate(stored | {"study": "other", "recipe": recipe}))

    def install(files):
        folder = tmp_path_factory.mktemp("site-packages")
        for name, text in {"__init__.py": "class Study: ...", **files}.items():
            (path := folder / "their_kind" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        monkeypatch.syspath_prepend(folder)
        pages = "their_kind.pages:PAGES" if "pages.py" in files else None
        study = import_module("their_kind").Study
        kind = Kind("theirs", (), "", settings=None, study=study, pages=pages)
        monkeypatch.setitem(registry().kinds, "theirs", kind)

    yield install
    for name in ("their_kind", "their_kind.pages"):
        sys.modules.pop(name, None)


def report(lab):
    return lab.eps("report", "other", "--out", "site", "--stale")


@pytest.mark.parametrize("is_installed", [True, False])
def test_a_kind_without_pages_gets_the_generic_ones(copy, install, is_installed):
    if is_installed:
        install({})

    with serving(copy.workspace) as port:
        visitor = Visitor(port)
        overview = visitor.page("overview", study="other")
        figure = visitor.follow(overview.links("/figure?")[0])
        page = visitor.page("asset", study="other", name="grid")
        for step in ("/manifest?", "/file?", "/rollout?"):
            page = visitor.follow(page.links(step)[0])
        table = visitor.follow(visitor.page("tables", study="other").links("name=rollouts")[0])
        for shown in (figure, table):
            assert visitor.fetch(shown.links("/csv?")[0]).status == 200
        assert "Reproducibility card" in visitor.page("methods", study="other").words
        assert visitor.fetch(path_of("gallery", study="other")).status == 404

    assert {"grid", "token_identity"} <= {row[0] for row in overview.rows}
    assert "Verdicts" not in overview.words and not table.links("/pair?")
    assert HOSTILE in page.text and not page.has_injected_markup
    assert report(copy).status == 0
    for url in Page((copy.root / "site/index.html").read_text()).links("."):
        assert (copy.root / "site" / url).is_file()


def test_a_kind_adds_its_pages_templates_and_style(copy, install):
    extending = '{{% extends "{}.html" %}}{{% block {} %}}{}{{% endblock %}}'.format
    install(
        {
            "pages.py": OWN_PAGES,
            "templates/overview.html": extending("overview", "results", "{{ own.n }} shards"),
            "templates/hello.html": extending("base", "content", "Hello, {{ study }}."),
            "templates/style.css": ".theirs { color: red; }",
        }
    )

    with serving(copy.workspace) as port:
        overview = Visitor(port).page("overview", study="other")
        assert "6 shards" in overview.words
        assert "Hello, other." in Visitor(port).follow(overview.links("/hello")[0]).words
        assert b".theirs" in Visitor(port).fetch("/style.css").body
    assert report(copy).status == 0
    assert "Hello, other." in (copy.root / "site/hello.html").read_text()


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("import not_installed", "No module named 'not_installed'"),
        ("PAGES = 1", "must be a `KindPages`"),
    ],
)
def test_broken_pages_break_only_their_own_kind(copy, install, source, reason):
    install({"pages.py": source})

    with serving(copy.workspace) as port:
        response = Visitor(port).fetch(path_of("overview", study="other"))
        assert "/study/other/overview" in Visitor(port).follow("/").links()
        assert "Verdicts" in Visitor(port).page("overview").words

    words, refused = Page(response.body.decode()).words, report(copy)
    assert (response.status, refused.status) == (500, 1)
    assert "The pages of the kind `theirs` cannot be loaded" in words
    assert reason in words and reason in " ".join(refused.err.split())
