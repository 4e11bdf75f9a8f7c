"""The pages as files. Rendering one names those that it links to, until none is left."""

import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from eps_dagster.core.exports import NOTICE
from eps_dagster.core.workspace import Workspace
from eps_dagster.dashboard.addresses import Address, Dagster
from eps_dagster.dashboard.formatting import anchor
from eps_dagster.dashboard.pages.gallery import gallery_pages
from eps_dagster.dashboard.rows import quoted
from eps_dagster.dashboard.site import STYLE, Site, own_pages
from eps_dagster.dashboard.visit import NotFound
from eps_dagster.hashing import digest

MAX_TABLE_PAGES = 20
MAX_CSV_ROWS = 50_000
# The pages that are written, with the parameters by which they may differ.
_WRITTEN = {
    "overview": set(),
    "methods": set(),
    "tables": set(),
    "bank": {"cell", "page"},
    "gallery": {"cell", "slot", "page"},
    "decay": {"rung", "page"},
    "unit": {"cell", "slot", "page"},
    "figure": {"name", "page"},
    "asset": {"name", "page"},
    "table": {"name", "page"},
    "csv": {"id", "name"},
    "manifest": {"id"},
    "download": {"id", "name"},
}
_COPIED = (".png", ".pdf", ".json")  # tables travel as CSV, and states are too large to send


class Export:
    """The links of a report. Every file lies in one folder, so each link is a bare file name."""

    is_live = False
    style = "style.css"
    dagster: Dagster | None = None

    def __init__(self, workspace: Workspace, study: str) -> None:
        self._site = Site(workspace, self)
        self.snapshot = self._site.snapshot(study)
        self.freshness = self._site.freshness(study)
        self._pairs = gallery_pages(self.snapshot)
        first = Address(study, "overview")
        self._names, self._queue = {first: "index.html"}, deque([first])

    def url(self, address: Address) -> str | None:
        given = dict(address.parameters)
        if address.page == "pair":  # the gallery has every answer, so they are not written twice
            places = self._pairs.get(given["id"], {})
            place = (
                places.get(given["slot"]) if "slot" in given else next(iter(places.values()), None)
            )
            page = place and self.url(Address.of(address.study, "gallery", place))
            return f"{page}#{anchor(given['id'])}" if page else None
        if address not in self._names and self._is_written(address, given):
            self._names[address] = _file_name(address, given)
            self._queue.append(address)
        return self._names.get(address)

    def files(self) -> Iterator[tuple[str, Iterator[bytes]]]:
        yield self.style, iter([STYLE])
        if why := self.freshness.why:  # for the pictures and CSV files, which cannot say it
            yield NOTICE, iter([f"{self.snapshot.study} is out of date: {why}.\n".encode()])
        while self._queue:
            address = self._queue.popleft()
            try:
                content = self._site.render(address, self.snapshot)
            except NotFound as error:  # a table's row may name a cell that the study has dropped
                if address.page == "download":
                    raise
                content = self._site.render_error(str(error), address.study)
            chunks = [content.encode()] if isinstance(content, str) else content.chunks()
            yield self._names[address], iter(chunks)

    def _is_written(self, address: Address, given: dict[str, str]) -> bool:
        own = own_pages(self.snapshot).get(address.page)
        allowed = own.written_by if own else _WRITTEN.get(address.page)
        if address.study != self.snapshot.study or allowed is None or given.keys() - set(allowed):
            return False
        match address.page:
            case "table" | "figure":
                return int(given.get("page", 1)) <= MAX_TABLE_PAGES
            case "gallery":  # the first page of all is an entrance; the units' pages go on
                return given.keys() >= {"cell", "slot"} or "page" not in given
            case "download":
                return given["name"].endswith(_COPIED)
            case "csv":  # reached only from a figure, or from a table, whose view is then made
                return "id" in given or self.snapshot.count(quoted(given["name"])) <= MAX_CSV_ROWS
        return True


def _file_name(address: Address, given: dict[str, str]) -> str:
    """Readable where it can be. The hash keeps apart names that differ in case or punctuation."""
    if address.page == "csv" and "id" not in given:
        return f"{given['name']}.csv"
    words = re.sub(r"[^a-z0-9_]+", "-", " ".join([address.page, *given.values()]).lower())[:40]
    suffix = {"csv": ".csv", "download": Path(given.get("name", "")).suffix}.get(
        address.page, ".html"
    )
    return f"{words}-{digest(address.parameters)[:10]}{suffix}" if given else f"{words}{suffix}"
