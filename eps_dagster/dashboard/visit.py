"""What a page is given: its parameters, checked on the way out, and the study's snapshot."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from eps_dagster.errors import InputError
from eps_dagster.store.manifest import Manifest

if TYPE_CHECKING:
    from eps_dagster.core.freshness import Freshness
    from eps_dagster.dashboard.site import Site
    from eps_dagster.dashboard.snapshot import Snapshot

Context = dict[str, Any]  # for the page's template


class NotFound(InputError):
    pass


@dataclass(frozen=True)
class Download:
    name: str
    media_type: str
    chunks: Callable[[], Iterable[bytes]]


@dataclass(frozen=True)
class Paging:
    number: int  # from 1
    size: int
    total: int

    @property
    def offset(self) -> int:
        return (self.number - 1) * self.size

    @property
    def last(self) -> int:
        return max(-(-self.total // self.size), 1)

    @property
    def clause(self) -> str:
        return f"limit {self.size} offset {self.offset}"


@dataclass(frozen=True)
class Visit:
    site: Site
    snapshot: Snapshot
    freshness: Freshness
    parameters: Mapping[str, str]

    def required(self, name: str) -> str:
        if name not in self.parameters:
            raise InputError(f"This page needs the parameter `{name}`.")
        return self.parameters[name]

    def choice(self, name: str, allowed: Collection[str], default: str) -> str:
        """The only way in which a request's text may reach the text of a query."""
        if (value := self.parameters.get(name, default)) not in allowed:
            raise InputError(f"`{name}` must be one of: {', '.join(allowed)}.")
        return value

    @property
    def page_number(self) -> int:
        if not re.fullmatch(r"[1-9][0-9]{0,7}", number := self.parameters.get("page", "1")):
            raise InputError("`page` must be a whole number, from 1.")
        return int(number)

    def paging(self, size: int, total: int) -> Paging:
        """Past the end is the last page, since a table can shrink under a kept link."""
        return Paging(min(self.page_number, Paging(1, size, total).last), size, total)

    def manifest(self) -> Manifest:
        """By id, so that a superseded one is found too."""
        key, store = self.required("id"), self.snapshot.store
        if not (re.fullmatch(r"[0-9a-f]{64}", key) and store.manifest_path(key).is_file()):
            raise NotFound("The store has no such manifest.")
        return store.manifest(key)

    def other_study(self) -> Snapshot | None:
        name = self.parameters.get("with")
        return self.site.snapshot(name) if name else None
