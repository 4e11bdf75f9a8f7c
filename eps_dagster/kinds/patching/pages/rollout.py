"""Add an answer's prompts and scores to its page."""

from eps_dagster.core.registry import registry
from eps_dagster.dashboard.pages import rollout as generic
from eps_dagster.dashboard.visit import Context, Visit
from eps_dagster.kinds.patching.pages.answers import scores_of


def rollout(visit: Visit) -> Context:
    snapshot, shown = visit.snapshot, generic.rollout(visit)
    row, score_tables = shown["rollout"], registry().sql.sources("judge_scores")
    judged = (scores_of(snapshot, asset, shown["shard"]) for asset, _ in score_tables)
    scores = []
    if relation := snapshot.scan("scores", filter(None, judged)):
        snapshot.need("bank.rubrics")
        rubrics = "(select distinct rubric_id, descriptor, pattern, measure from bank.rubrics)"
        query = f"select * from {relation} left join {rubrics} using (rubric_id)"
        order = "order by judge, rubric_kind desc, rubric_id"
        scores = snapshot.rows(f"{query} where rollout_id = ? {order}", row["rollout_id"])
    snapshot.need("bank.contexts")
    query = "select context_id, prompt from bank.contexts where context_id in (?, ?)"
    contexts = snapshot.rows(query, row.get("context_id"), row.get("donor_context_id"))
    prompts = {each["context_id"]: each["prompt"] for each in contexts}
    return shown | {"scores": scores, "prompts": prompts}
