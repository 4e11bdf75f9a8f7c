"""Show one row of a stored table called `rollouts`, with the file that holds it."""

from eps_dagster.dashboard.addresses import NotFound
from eps_dagster.dashboard.visit import Context, Visit


def rollout(visit: Visit) -> Context:
    snapshot, key = visit.snapshot, visit.required("id")
    assets = (asset for asset, table in snapshot.sources.holders if table == "rollouts")
    for asset in sorted(assets, key=lambda asset: not key.startswith(f"{asset}|")):
        snapshot.need(f"{asset}.rollouts")
        if rows := snapshot.rows(f'select * from "{asset}".rollouts where rollout_id = ?', key):
            return {"rollout": rows[0], "shard": snapshot.of(asset)[rows[0]["partition"]]}
    raise NotFound(f"{snapshot.study} has no rollout {key!r}.")
