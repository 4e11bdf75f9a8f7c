"""Show the bank, a pair at a time."""

from eps_dagster.dashboard.visit import Context, Visit
from eps_dagster.kinds.patching.pages.answers import contexts_of
from eps_dagster.kinds.patching.pages.spans import varied_turns

PAGE_PAIRS = 36


def bank(visit: Visit) -> Context:
    snapshot = visit.snapshot
    snapshot.need("bank.pairs")
    condition, values = visit.condition("cell", searched="pair_id")
    query = f"from bank.pairs where {condition}"
    pairs, paging = visit.page_of(query, values, order="cell, carrier, pair_id", size=PAGE_PAIRS)
    contexts = contexts_of(snapshot, pairs)
    for pair in pairs:
        pair["turns"] = varied_turns(contexts[pair["context_a"]], contexts[pair["context_b"]])
    return {"pairs": pairs, "paging": paging, "cells": snapshot.distinct("cell", "bank.pairs")}
