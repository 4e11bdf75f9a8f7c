"""An order study's pages compare the methods, and show every item under every order."""

from eps_dagster.dashboard.addresses import NotFound
from eps_dagster.dashboard.visit import Context, Option, Visit
from eps_dagster.extend import KindPages, Page, Row, Section, Snapshot, grouped
from eps_dagster.kinds.order.methods import CANONICAL, MIRRORS
from eps_dagster.kinds.order.prompts import CANONICAL as FIRST_SHIFT
from eps_dagster.kinds.order.prompts import FORWARD, REVERSED, shifts, shown

PAGE_ITEMS = 20
_OF_RULE = "item_id in (select item_id from order_decisions where rule = '{}' and {})"
_SELECTIONS = {
    "all": Option("all", "true"),
    "wrong": Option("answered wrongly", _OF_RULE.format("entropy", "is_error")),
    "flipped": Option("flip under a shift", _OF_RULE.format("entropy", "flipped")),
    "past_entropy": Option(
        "flip, but pass the entropy rule",
        _OF_RULE.format("entropy", "flipped and not escalated"),
    ),
    "past_mirror": Option(
        "flip, but pass the mirror rule",
        _OF_RULE.format("mirror_jsd", "flipped and not escalated"),
    ),
}


def overview(snapshot: Snapshot) -> Context:
    snapshot.need("order_items")
    names = ("methods", "escalation", "signals", "regimes")
    found = {name: snapshot.all_rows(f"order_{name}") for name in names}
    regimes = [
        {"mirror" if row["method"] in MIRRORS else row["method"]: row for row in rows}
        for rows in grouped(found["regimes"], "regime").values()
    ]
    signals = [
        {r["target"]: r for r in rows} for rows in grouped(found["signals"], "signal").values()
    ]
    n_items = snapshot.count("order_items")
    return found | {"regimes": regimes, "signals": signals, "n_items": n_items}


def methods(snapshot: Snapshot) -> Context:
    snapshot.need("order_items", "order_left_out")
    readers = (manifest.details["reader"] for manifest in snapshot.of("order_prompts").values())
    query = "select n_options, count(*) as n from order_items group by all order by all"
    sizes, n_left_out = snapshot.rows(query), snapshot.count("order_left_out")
    return {"reader": next(readers, None), "sizes": sizes, "n_left_out": n_left_out}


def items(visit: Visit) -> Context:
    snapshot = visit.snapshot
    snapshot.need("order_items", "order_decisions", "order_predictions", "order_readouts")
    snapshot.need("order_prompts.prompts")
    regimes = snapshot.distinct("regime", "order_items")
    selection, regime = visit.choice("show", _SELECTIONS, "all"), visit.parameters.get("regime")
    if regime is not None and regime not in regimes:
        raise NotFound(f"{snapshot.study} has no regime {regime!r}.")
    query = f"""
        from (from order_items where regime = coalesce(?, regime) and {_SELECTIONS[selection].sql})
        left join (select item_id, cyclic_jsd from order_predictions where method = '{CANONICAL}')
        using (item_id)"""
    listed, paging = visit.page_of(
        query, [regime], order="cyclic_jsd desc, item_id", size=PAGE_ITEMS
    )
    is_front = (selection, regime, paging.number) == ("all", None, 1)
    return {
        "selections": _SELECTIONS,
        "selection": selection,
        "regimes": regimes,
        "regime": regime,
        "cards": _cards(snapshot, listed),
        "paging": paging,
        "left_out": snapshot.all_rows("order_left_out") if is_front else [],
    }


def _cards(snapshot: Snapshot, listed: list[Row]) -> list[Row]:
    ids = [item["item_id"] for item in listed]
    query = "select * from order_{} where list_contains(?, item_id)"
    readouts, predictions, decisions, prompts = (
        grouped(snapshot.rows(query.format(name), ids), "item_id")
        for name in ("readouts", "predictions", "decisions", "prompts.prompts")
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
    overview=Section(overview, "order/overview.html"),
    methods=Section(methods, "order/methods.html"),
    pages={
        "items": Page(
            items, "order/items.html", in_menu=True, report_parameters={"show", "regime", "page"}
        )
    },
)
