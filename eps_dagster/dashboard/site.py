"""The renderer: an address in, a page or a download out. It knows neither HTTP nor folders."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Protocol

import jinja2

from eps_dagster.core.freshness import FreshnessCache, check
from eps_dagster.core.workspace import Workspace
from eps_dagster.dashboard import formatting
from eps_dagster.dashboard.addresses import Address, Dagster
from eps_dagster.dashboard.kinds import Page
from eps_dagster.dashboard.pages import (
    bank,
    compare,
    coupling,
    decay,
    files,
    gallery,
    invariance,
    methods,
    order,
    overview,
    provenance,
    rollout,
    tables,
)
from eps_dagster.dashboard.snapshot import Snapshot, Snapshots
from eps_dagster.dashboard.visit import Context, Download, NotFound, Visit

TEMPLATES = Path(__file__).parent / "templates"
STYLE = b"".join(
    map(Path.read_bytes, (TEMPLATES / "style.css", *sorted(TEMPLATES.glob("*/*.css"))))
)
# A page's template has its name.
PAGES: dict[str, Callable[[Visit], Context | Download]] = {
    "overview": overview.overview,
    "bank": bank.bank,
    "gallery": gallery.gallery,
    "unit": gallery.unit,
    "pair": gallery.pair,
    "rollout": rollout.rollout,
    "decay": decay.decay,
    "compare": compare.compare,
    "figure": provenance.figure,
    "asset": provenance.asset,
    "manifest": provenance.manifest,
    "file": files.file,
    "download": files.download,
    "tables": tables.tables,
    "table": tables.table,
    "csv": tables.csv,
    "methods": methods.methods,
}
KINDS = {"order": order.PAGES, "invariance": invariance.PAGES, "coupling": coupling.PAGES}


def own_pages(snapshot: Snapshot) -> Mapping[str, Page]:
    return KINDS[snapshot.kind].pages if snapshot.kind in KINDS else {}


class Links(Protocol):
    """All in which the server's pages differ from the report's."""

    is_live: bool  # whether forms have anyone to answer them
    style: str
    dagster: Dagster | None

    def url(self, address: Address) -> str | None:
        """None if that page is not on offer."""


class Site:
    def __init__(self, workspace: Workspace, links: Links) -> None:
        self.workspace, self.links, self.store = workspace, links, workspace.store
        # A report is of one moment, like its snapshot.
        self.freshness = (
            FreshnessCache(workspace).of if links.is_live else cache(partial(check, workspace))
        )
        self._snapshots = Snapshots(self.store)
        self._templates = jinja2.Environment(
            loader=jinja2.FileSystemLoader(TEMPLATES),
            autoescape=True,
            auto_reload=False,
            trim_blocks=True,
            lstrip_blocks=True,
            undefined=jinja2.ChainableUndefined,
        )
        self._templates.filters |= formatting.FILTERS

    def snapshot(self, study: str) -> Snapshot:
        if study not in self.store.studies():
            raise NotFound(f"There are no results for {study!r} yet. To get some: eps run {study}")
        return self._snapshots.latest(study)

    def render(self, address: Address, snapshot: Snapshot | None = None) -> str | Download:
        if address.study is None:
            return self._fill("studies", address, overview.studies(self))
        snapshot = snapshot or self.snapshot(address.study)
        own = own_pages(snapshot)
        if address.page in own:
            fill, template = own[address.page].fill, f"{snapshot.kind}/{address.page}"
        elif address.page in PAGES:
            fill, template = PAGES[address.page], address.page
        else:
            raise NotFound("There is no such page.")
        visit = Visit(self, snapshot, self.freshness(address.study), dict(address.parameters))
        content = fill(visit)
        if isinstance(content, Download):
            is_stale = visit.freshness.why
            return replace(content, name=f"out-of-date-{content.name}") if is_stale else content
        if kind := KINDS.get(snapshot.kind or ""):
            parts = {"overview": kind.headline, "methods": kind.methods}
            content |= {"own": parts[address.page](snapshot)} if address.page in parts else {}
        menu = [name for name, page in own.items() if page.is_in_menu]
        return self._fill(template, address, overview.frame(visit, menu) | content)

    def render_error(self, message: str, study: str | None = None) -> str:
        return self._fill("error", Address(study, "error"), {"message": message})

    def _fill(self, template: str, address: Address, context: Context) -> str:
        parameters = dict(address.parameters)

        def link(page: str, /, study: str | None = address.study, **given: object) -> str | None:
            return self.links.url(Address.of(study, page, given))

        def here(to: str = address.page, **changes: object) -> str | None:
            return self.links.url(Address.of(address.study, to, {**parameters, **changes}))

        return self._templates.get_template(f"{template}.html").render(
            context,
            study=address.study,
            page=address.page,
            parameters=parameters,
            links=self.links,
            link=link,
            link_in=lambda study: partial(link, study=study),
            here=here,
        )
