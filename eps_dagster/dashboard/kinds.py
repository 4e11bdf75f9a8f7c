"""What a kind of study adds to the pages. Its templates are in `templates/<kind>/`."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from eps_dagster.dashboard.snapshot import Snapshot
from eps_dagster.dashboard.visit import Context, Download, Visit


@dataclass(frozen=True)
class Page:
    fill: Callable[[Visit], Context | Download]
    # The parameters by which a static report's copies may differ. With None, it has no copy.
    written_by: Collection[str] | None = None
    is_in_menu: bool = False


@dataclass(frozen=True)
class KindPages:
    """`headline.html` goes on the overview, and `methods.html` among the methods. Each is given
    what its function returns, as `own`."""

    headline: Callable[[Snapshot], Context]
    methods: Callable[[Snapshot], Context] = lambda snapshot: {}
    pages: Mapping[str, Page] = field(default_factory=dict)  # a page's template has its name
