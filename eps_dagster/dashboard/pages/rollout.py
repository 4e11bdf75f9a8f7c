"""One answer: its text, its prompt, its scores, and the file that holds it."""

from eps_dagster.dashboard.answers import fresh_scores
from eps_dagster.dashboard.snapshot import Snapshot
from eps_dagster.dashboard.visit import Context, NotFound, Visit
from eps_dagster.dbt_like_sql.project import load_project
from eps_dagster.store.manifest import Manifest
from eps_dagster.store.shard import Row


def rollout(visit: Visit) -> Context:
    snapshot, key = visit.snapshot, visit.required("id")
    row, shard = _find(snapshot, key)
    score_tables = load_project().sources("judge_scores")
    judged = (fresh_scores(snapshot, asset, shard) for asset, _ in score_tables)
    scores = []
    if relation := snapshot.scan("scores", filter(None, judged)):
        snapshot.need("bank.rubrics")
        rubrics = "(select distinct rubric_id, descriptor, pattern, measure from bank.rubrics)"
        query = f"select * from {relation} left join {rubrics} using (rubric_id)"
        order = "order by judge, rubric_kind desc, rubric_id"
        scores = snapshot.rows(f"{query} where rollout_id = ? {order}", key)
    snapshot.need("bank.contexts")
    query = "select context_id, prompt from bank.contexts where context_id in (?, ?)"
    prompts = snapshot.rows(query, row.get("context_id"), row.get("donor_context_id"))
    return {
        "rollout": row,
        "shard": shard,
        "scores": scores,
        "prompts": {each["context_id"]: each["prompt"] for each in prompts},
    }


def _find(snapshot: Snapshot, key: str) -> tuple[Row, Manifest]:
    holders = (asset for asset, table in snapshot.sources.holders if table == "rollouts")
    for asset in sorted(holders, key=lambda asset: not key.startswith(f"{asset}|")):
        snapshot.need(f"{asset}.rollouts")
        for row in snapshot.rows(f'select * from "{asset}".rollouts where rollout_id = ?', key):
            return row, snapshot.of(asset)[row["partition"]]
    raise NotFound(f"{snapshot.study} has no rollout {key!r}.")
