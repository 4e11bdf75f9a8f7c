"""An order study's pages: the methods compared, and every item under every order."""

from eps_dagster.core.tables import grouped
from eps_dagster.dashboard.kinds import KindPages, Page
from eps_dagster.dashboard.snapshot import Snapshot
from eps_dagster.dashboard.visit import Context, NotFound, Visit
from eps_dagster.kinds.order.methods import CANONICAL, MIRRORS
from eps_dagster.kinds.order.prompts import CANONICAL as FIRST_SHIFT
from eps_dagster.kinds.order.prompts import FORWARD, REVERSED, shifts, shown
from eps_dagster.store.shard import Row

PAGE_ITEMS = 20
_OF_RULE = "item_id in (select item_id from order_decisions where rule = '{}' and {})"
_SELECTIONS = {  # a title and a condition
    "all": ("all", "true"),
    "wrong": ("answered wrongly", _OF_RULE.format("entropy", "is_error")),
    "flipped": ("flip under a shift", _OF_RULE.format("entropy", "flipped")),
    "past_entropy": (
        "flip, but pass the entropy rule",
        _OF_RULE.format("entropy", "flipped and not escalated"),
    ),
    "past_mirror": (
        "flip, but pass the mirror rule",
        _OF_RULE.format("mirror_jsd", "flipped and not escalated"),
    ),
}


def headline(snapshot: Snapshot) -> Context:
    names = ("methods", "escalation", "signals", "regimes", "items")
    snapshot.need(*(f"order_{name}" for name in names))
    found = {name: snapshot.rows(f"select * from order_{name}") for name in names[:-1]}
    regimes = [
        {"mirror" if row["method"] in MIRRORS else row["method"]: row for row in rows}
        for rows in grouped(found["regimes"], "regime").values()
    ]
    signals = [
        {r["target"]: r for r in rows} for rows in grouped(found["signals"], "signal").values()
    ]
    return found | {
        "regimes": regimes,
        "signals": signals,
        "n_items": snapshot.count("order_items"),
    }


def methods(snapshot: Snapshot) -> Context:
    snapshot.need("order_items", "order_left_out")
    readers = (manifest.details["reader"] for manifest in snapshot.of("order_prompts").values())
    query = "select n_options, count(*) as n from order_items group by all order by all"
    sizes, n_left_out = snapshot.rows(query), snapshot.count("order_left_out")
    return {"reader": next(readers, None), "sizes": sizes, "n_left_out": n_left_out}


def items(visit: Visit) -> Context:
    snapshot = visit.snapshot
    snapshot.need("order_items", "order_decisions", "order_predictions", "order_readouts")
    snapshot.need("order_prompts.prompts", "order_left_out")
    regimes = [
        r["regime"] for r in snapshot.rows("select distinct regime from order_items order by 1")
    ]
    selection, regime = visit.choice("show", _SELECTIONS, "all"), visit.parameters.get("regime")
    if regime is not None and regime not in regimes:
        raise NotFound(f"{snapshot.study} has no regime {regime!r}.")
    chosen = f"from order_items where regime = coalesce(?, regime) and {_SELECTIONS[selection][1]}"
    paging = visit.paging(
        PAGE_ITEMS, snapshot.rows(f"select count(*) as n {chosen}", regime)[0]["n"]
    )
    is_front = (selection, regime, paging.number) == ("all", None, 1)
    by_sensitivity = f"""
        select * from (select * {chosen}) left join
            (select item_id, cyclic_jsd from order_predictions where method = '{CANONICAL}')
        using (item_id) order by cyclic_jsd desc, item_id {paging.clause}"""
    return {
        "selections": {name: title for name, (title, _) in _SELECTIONS.items()},
        "selection": selection,
        "regimes": regimes,
        "regime": regime,
        "cards": _cards(snapshot, snapshot.rows(by_sensitivity, regime)),
        "paging": paging,
        "left_out": snapshot.rows("select * from order_left_out") if is_front else [],
    }


def _cards(snapshot: Snapshot, listed: list[Row]) -> list[Row]:
    ids = [item["item_id"] for item in listed]
    readouts, predictions, decisions, prompts = (
        grouped(
            snapshot.rows(f"select * from {name} where list_contains(?, item_id)", ids), "item_id"
        )
        for name in (
            "order_readouts",
            "order_predictions",
            "order_decisions",
            "order_prompts.prompts",
        )
    )
    cards = []
    for item in listed:
        key, count = (item["item_id"],), item["n_options"]
        # A run that is under way may not yet have caught up with an edited question.
        read, answers = (
            [row for row in each.get(key, ()) if len(row["probabilities"]) == count]
            for each in (readouts, predictions)
        )
        passes = [
            row | {"places": [shown(ordering, count).index(at) + 1 for at in range(count)]}
            for ordering in (*shifts(count), FORWARD, REVERSED)
            for row in read
            if row["ordering"] == ordering
        ]
        texts = {
            row["orderings"][-1]: row["text"]
            for row in prompts.get(key, ())
            if row["orderings"][-1] in (FIRST_SHIFT, REVERSED)
        }
        rules = [row["rule"] for row in decisions.get(key, ()) if row["escalated"]]
        cards.append(item | {"passes": passes, "answers": answers, "rules": rules, "texts": texts})
    return cards


PAGES = KindPages(
    headline, methods, {"items": Page(items, {"show", "regime", "page"}, is_in_menu=True)}
)
