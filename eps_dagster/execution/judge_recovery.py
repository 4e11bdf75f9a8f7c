"""Rebuild the judge's cache and ledger from the rest of the store, where there is no backup."""

from collections.abc import Iterator

from eps_dagster.core import BuildStatus, Study
from eps_dagster.inference.judge_ledger import Paid, accounts, noted, paid_for
from eps_dagster.inference.scoring import ScoringStep
from eps_dagster.judge.cache import load_verdicts, store_verdicts
from eps_dagster.judge.calls import calls_for
from eps_dagster.judge.database import (
    FILE,
    PROVIDER_LOCK,
    JudgeFileDamaged,
    create,
    require_intact,
    writing,
)
from eps_dagster.judge.interface import Judgement
from eps_dagster.judge.provider.judge import verdict_keys
from eps_dagster.judge.provider.ledger import charge, spending
from eps_dagster.judge.replies import Reply, parse_joint
from eps_dagster.judge.settings import ProviderSettings
from eps_dagster.store import Store


def rebuild_ledger(store: Store) -> dict[str, float]:
    """Keep a file that can be read, or else set it aside. Charge each account what it is known to
    have paid and the ledger lacks, and return those dollars."""
    folder = store.judge_folder
    try:
        require_intact(folder)
    except JudgeFileDamaged:
        (store.root / "damaged").mkdir(exist_ok=True)
        for path in list(folder.glob(f"{FILE}*")):  # its journal must not meet the new file
            path.replace(store.root / "damaged" / path.name)
        create(folder)
    restored, manifests = {}, store.all_manifests()
    for account in accounts(store):
        own = paid_for(store, account, manifests)
        paid = noted(store, account) or Paid(
            input_tokens=sum(manifest.details["input_tokens"] for manifest in own),
            cost_usd=sum(manifest.details["cost_usd"] for manifest in own),
        )
        so_far = spending(folder, account)
        if (tokens := paid.input_tokens - so_far.input_tokens) > 0:
            restored[account] = max(paid.cost_usd - so_far.spent_usd, 0)
            lost = Judgement(None, "result_lost", "sync", None, tokens, 0, restored[account])
            with writing(folder, PROVIDER_LOCK) as database, database:
                charge(database, account, {"rebuilt": lost})
    return restored


def recover_verdicts(study: Study, store: Store) -> int:
    """Cache the provider's verdicts in a study's current scores. Returns how many were new."""
    if not (verdicts := dict(_stored_verdicts(study, store))):
        return 0
    with writing(store.judge_folder, PROVIDER_LOCK) as database, database:
        known, before = load_verdicts(database, verdicts), database.total_changes
        store_verdicts(database, {k: each for k, each in verdicts.items() if k not in known})
        return database.total_changes - before


def _stored_verdicts(study: Study, store: Store) -> Iterator[tuple[str, Judgement]]:
    """Only a partition that is up to date is known to answer the questions as they stand."""
    builds = BuildStatus(study, store)
    for node in builds.nodes():
        step = study.steps[node.asset]
        if not isinstance(step, ScoringStep):
            continue
        status = builds.status(node)
        if not (status.job and status.manifest):
            continue
        rows = store.shard(status.manifest).rows("scores")
        scores = {(row["rollout_id"], row["rubric_id"], row["judge"]): row for row in rows}
        questions = step.questions(status.job)
        for judge in (j for j in {q.judge for q in questions} if isinstance(j, ProviderSettings)):
            own, key = [each for each in questions if each.judge == judge], verdict_keys(judge)
            for asked, placed in zip(own, calls_for(judge, [q.item for q in own]), strict=True):
                row = scores.get((asked.rollout["rollout_id"], asked.rubric_id, judge.name))
                if row and placed:
                    columns = ("score", "missing_reason", "transport", "reasoning")
                    verdict = Judgement(*(row[column] for column in columns))
                    if placed[0].form == "joint" and verdict.score is not None:
                        verdict = parse_joint(Reply(row["reasoning"], "end_turn"), row["transport"])
                    yield key(placed[0]), verdict
