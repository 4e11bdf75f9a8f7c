"""Find the rows that any study of the workspace has already computed."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from eps_dagster.core import Services
from eps_dagster.store import Manifest, Row, Shard


class RowCache:
    """It finds rows by a key that covers all that can change them. The earlier source wins, and a
    forced build finds only the rows that it has added itself.

    A step offers its rows to later builds by giving its `Output` a label, which must hold the
    step's version and the model. `store.labelled` then gives the sources, the newest first.
    """

    def __init__(
        self,
        services: Services,
        sources: Iterable[Manifest],
        table: str,
        key: str,
        accepts: Callable[[Manifest, Row], bool] = lambda source, row: True,
        deciding: Sequence[str] = (),
    ) -> None:
        """`key` names the key's column. `accepts` is shown the `deciding` columns of each row."""
        store, self._table = services.store, table
        offered = {} if services.force else {source.id: source for source in sources}
        self.sources = [each for each in offered.values() if not services.pins.why_unsound(each)]
        self.added: dict[str, Row] = {}
        self._places: dict[str, tuple[Shard, int]] = {}
        for source in self.sources:
            shard = store.shard(source)
            for index, row in enumerate(shard.rows(table, [key, *deciding])):
                if accepts(source, row):
                    self._places.setdefault(row[key], (shard, index))

    def __contains__(self, key: str) -> bool:
        return key in self.added or key in self._places

    def fetch(self, keys: Iterable[str], columns: Sequence[str], array: str = "") -> dict[str, Row]:
        """Return the rows by key. With `array`, each gains its slice of that file, so named."""
        found, by_shard = {}, defaultdict[Shard, dict[str, int]](dict)
        for key in keys:
            if key in self.added:
                found[key] = self.added[key]
            else:
                shard, index = self._places[key]
                by_shard[shard][key] = index
        for shard, wanted in by_shard.items():
            indices = list(wanted.values())
            rows = shard.table(self._table, columns).take(indices).to_pylist()
            if array:
                slices = shard.array(array, indices)
                rows = [row | {array: own} for row, own in zip(rows, slices, strict=True)]
            found.update(zip(wanted, rows, strict=True))
        return found
