"""The bank, a pair at a time."""

from eps_dagster.dashboard.answers import contexts_of
from eps_dagster.dashboard.effects import distinct, narrowed
from eps_dagster.dashboard.spans import varied_turns
from eps_dagster.dashboard.visit import Context, Visit

PAGE_PAIRS = 36


def bank(visit: Visit) -> Context:
    snapshot = visit.snapshot
    snapshot.need("bank.pairs")
    where, values = narrowed(visit, "cell")
    (counted,) = snapshot.rows(f"select count(*) as n from bank.pairs {where}", *values)
    paging = visit.paging(PAGE_PAIRS, counted["n"])
    query = f"select * from bank.pairs {where} order by cell, carrier, pair_id {paging.clause}"
    pairs = snapshot.rows(query, *values)
    contexts = contexts_of(snapshot, pairs)
    for pair in pairs:
        pair["turns"] = varied_turns(contexts[pair["context_a"]], contexts[pair["context_b"]])
    return {"pairs": pairs, "paging": paging, "cells": distinct(snapshot, "cell", "bank.pairs")}
