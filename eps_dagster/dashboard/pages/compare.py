"""Two studies side by side: their verdicts by unit, and their effects pair by pair."""

from eps_dagster.dashboard.effects import distinct, narrowed, prepare, tested_measure
from eps_dagster.dashboard.pages.overview import units
from eps_dagster.dashboard.visit import Context, Visit

PAGE_PAIRS = 50
ORDERS = {
    "change": ("change in F", "abs(other_f_beh - f_beh) desc, abs(other_f_act - f_act) desc"),
    "f_act": ("change in F_act", "abs(other_f_act - f_act) desc"),
    "pair": ("pair", "cell"),
}


def compare(visit: Visit) -> Context:
    snapshot, other = visit.snapshot, visit.other_study()
    shown = {"others": [name for name in snapshot.store.studies() if name != snapshot.study]}
    if other is None:
        return shown
    prepare(snapshot)
    prepare(other)
    # Studies that tested different measures are both read as F_beh, which each has.
    is_alike = tested_measure(snapshot) == tested_measure(other)
    shown_f = "f_beh" if is_alike else "f_swap"
    columns = f"pair_id, slot, {shown_f} as other_f_beh, f_act as other_f_act"
    theirs = other.table(f"select {columns} from gallery")
    where, values = narrowed(visit, "cell", "slot")
    ours = f"(select * replace ({shown_f} as f_beh) from gallery)"
    both = f"from {ours} inner join theirs using (pair_id, slot) {where}"
    (counted,) = snapshot.rows(f"select count(*) as n {both}", *values, theirs=theirs)
    paging = visit.paging(PAGE_PAIRS, counted["n"])
    _, order = ORDERS[visit.choice("sort", ORDERS, "change")]
    query = f"select * {both} order by {order}, pair_id, slot {paging.clause}"
    their_units = {(unit["cell"], unit["slot"]): unit for unit in units(other)}
    return shown | {
        "other": other.study,
        "is_alike": is_alike,
        "f_names": [tested_measure(each).name for each in (snapshot, other)],
        "units": [
            (unit, their_units[unit["cell"], unit["slot"]])
            for unit in units(snapshot)
            if (unit["cell"], unit["slot"]) in their_units
            and all(
                visit.parameters.get(name, unit[name]) == unit[name] for name in ("cell", "slot")
            )
        ],
        "pairs": snapshot.rows(query, *values, theirs=theirs),
        "paging": paging,
        "cells": distinct(snapshot, "cell", "gallery"),
        "slots": distinct(snapshot, "slot", "gallery"),
        "orders": {name: label for name, (label, _) in ORDERS.items()},
    }
