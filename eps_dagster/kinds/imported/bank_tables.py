"""Build a run's `bank` asset. Prompts and tokens are not published, and stay missing."""

from collections.abc import Sequence

from eps_dagster.extend import Row, escape
from eps_dagster.kinds.imported.archive import ArchivedCell, Converted
from eps_dagster.kinds.imported.catalogue import Catalogue
from eps_dagster.kinds.imported.records import Effect, PatchedLine
from eps_dagster.kinds.patching.arms import STEERED, TESTED_ARMS
from eps_dagster.kinds.patching.bank.contexts import Context, Pair
from eps_dagster.kinds.patching.bank.donors import null_donor
from eps_dagster.kinds.patching.bank.rendered import context_columns, donor_columns, pair_columns
from eps_dagster.kinds.patching.settings import CellSettings

NOT_RUN = "the imported files have no row for it"


def add_bank(
    out: Converted,
    catalogue: Catalogue,
    patched: Sequence[PatchedLine],
    slots: Sequence[str],
    sources: Sequence[str],
) -> None:
    """`sources` are the files that gave the pairs."""
    ran = {(row.pair_id, row.slot, row.arm): row for row in patched}
    lengths = {row.pair_id: row.len_delta for row in patched if row.len_delta is not None}
    for name, options in catalogue.cells.items():
        about = options.model_dump(include={"locus", "route", "base", "level"})
        out.add("bank", escape(name), "cell", {"cell": name, **about}, *sources)
        fixed = CellSettings(**options.model_dump(include={"contexts_from", "rubric"}))
        pairs = ((*p.values, p.carrier) for p in catalogue.pairs.values() if p.cell == name)
        out.cells[name] = ArchivedCell(fixed=fixed, pairs=tuple(pairs))
    for context in catalogue.contexts.values():
        columns = context_columns(context) | {"user": context.conversation.user or None}
        out.add("bank", escape(context.cell), "contexts", columns)
    for key, pair in catalogue.pairs.items():
        partition, locus = escape(pair.cell), catalogue.cells[pair.cell].locus
        known = {"locus": locus, "is_intact": True, "len_delta": lengths.get(key)}
        out.add("bank", partition, "pairs", pair_columns(pair) | known)
        for slot in slots:
            for arm in TESTED_ARMS:
                names = {"cell": pair.cell, "pair_id": pair.id, "slot": slot, "arm": arm}
                if row := ran.get((key, slot, arm)):  # type: ignore[arg-type]
                    donor = _donor(pair, row, catalogue.donor(row))
                    out.add("bank", partition, "donors", names | donor, row.source_file)
                else:
                    out.add("bank", partition, "donors", names | {"excluded_reason": NOT_RUN})


def _donor(pair: Pair, row: PatchedLine, context: Context | None) -> Row:
    if context:
        donor = null_donor(pair, context)
        return donor_columns(donor._replace(kind="target") if row.arm == STEERED else donor)
    if isinstance(row, Effect):  # the donor's own cell is not among the files
        return {"donor_cell": row.donor_cell, "donor_value": row.donor_value_b}
    return {}
