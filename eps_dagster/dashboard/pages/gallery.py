"""The gallery, and the two steps from a verdict to its answers: a unit, and one of its pairs."""

from eps_dagster.dashboard.answers import cards, kept
from eps_dagster.dashboard.effects import ARMS, ORDERS, distinct, narrowed, prepare
from eps_dagster.dashboard.snapshot import Snapshot
from eps_dagster.dashboard.visit import Context, NotFound, Visit
from eps_dagster.store.shard import Row

GALLERY_PAIRS, UNIT_PAIRS = 5, 100


def gallery(visit: Visit) -> Context:
    snapshot, found = visit.snapshot, _page_of_pairs(visit, GALLERY_PAIRS)
    return found | {
        "cards": cards(snapshot, found["pairs"]),
        "cells": distinct(snapshot, "cell", "gallery"),
        "slots": distinct(snapshot, "slot", "gallery"),
        "units": snapshot.rows("select distinct cell, slot from gallery order by all"),
    }


def unit(visit: Visit) -> Context:
    snapshot, cell, slot = visit.snapshot, visit.required("cell"), visit.required("slot")
    found = _page_of_pairs(visit, UNIT_PAIRS)
    snapshot.need("units", "ladder_units")
    rungs = snapshot.rows("select * from ladder_units where direction = ? and slot = ?", cell, slot)
    rows = snapshot.rows("select * from units where cell = ? and slot = ?", cell, slot)
    if not (rows or snapshot.rows("select 1 from bank.pairs where cell = ? limit 1", cell)):
        raise NotFound(f"{snapshot.study} has no cell {cell!r}.")
    return found | {
        "cell": cell,
        "slot": slot,
        "unit": rows[0] if rows else None,
        "ladder_units": rungs,
        "kept": kept(snapshot, [cell]),
        "arms": [arm for arm in ARMS if any(p[f"f_{arm}"] is not None for p in found["pairs"])],
    }


def pair(visit: Visit) -> Context:
    snapshot, key, other = visit.snapshot, visit.required("id"), visit.other_study()
    at_slots = _at_slots(snapshot, key)
    slot = visit.parameters.get("slot", next(iter(at_slots), None))
    bare = snapshot.rows("select *, ? as slot from bank.pairs where pair_id = ?", slot, key)
    if not bare:
        raise NotFound(f"{snapshot.study} has no pair {key!r}.")
    (card,) = cards(snapshot, [at_slots.get(slot, bare[0])])
    shown = {
        "card": card,
        "slots": list(at_slots),
        "others": [name for name in snapshot.store.studies() if name != snapshot.study],
    }
    if other is None:
        return shown
    if slot not in (theirs := _at_slots(other, key)):
        raise NotFound(f"{other.study} has no answers for the pair {key!r} at that slot.")
    (other_card,) = cards(other, [theirs[slot]])
    return shown | {"other": other.study, "other_card": other_card, "arms": ARMS}


def gallery_pages(snapshot: Snapshot) -> dict[str, dict[str, Row]]:
    """By pair and slot, the parameters of the page of its unit's gallery that has it."""
    prepare(snapshot)
    place = "(row_number() over (partition by cell, slot order by pair_id) - 1)"
    query = f"select pair_id, cell, slot, {place} // {GALLERY_PAIRS} + 1 as page from gallery"
    pages: dict[str, dict[str, Row]] = {}
    for row in snapshot.rows(f"{query} order by slot"):
        pages.setdefault(row.pop("pair_id"), {})[row["slot"]] = row
    return pages


def _at_slots(snapshot: Snapshot, pair_id: str) -> dict[str | None, Row]:
    prepare(snapshot)
    rows = snapshot.rows("select * from gallery where pair_id = ? order by slot", pair_id)
    return {row["slot"]: row for row in rows}


def _page_of_pairs(visit: Visit, size: int) -> Context:
    prepare(visit.snapshot)
    where, values = narrowed(visit, "cell", "slot")
    _, order = ORDERS[visit.choice("sort", ORDERS, "pair")]
    (counted,) = visit.snapshot.rows(f"select count(*) as n from gallery {where}", *values)
    paging = visit.paging(size, counted["n"])
    query = f"select * from gallery {where} order by {order}, pair_id, slot {paging.clause}"
    orders = {name: label for name, (label, _) in ORDERS.items()}
    return {"pairs": visit.snapshot.rows(query, *values), "paging": paging, "orders": orders}
