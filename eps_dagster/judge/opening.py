"""Open the judge that a study's `judge` block describes."""

from collections.abc import Callable
from pathlib import Path

from eps_dagster.engine.checkpoint import Checkpoint
from eps_dagster.engine.interface import Engine
from eps_dagster.judge.interface import Judge
from eps_dagster.judge.local import LocalJudge
from eps_dagster.judge.provider.judge import AnthropicJudge
from eps_dagster.judge.rules import RulesJudge
from eps_dagster.judge.settings import AnthropicSettings, JudgeSettings, RulesSettings


def open_judge(
    settings: JudgeSettings,
    folder: Path,
    account: str,
    *,
    checkpoint: Checkpoint | None = None,
    load_engine: Callable[[], Engine] | None = None,
) -> Judge:
    """Return a judge without reading, loading or connecting to anything.

    `folder` holds the workspace's cache and ledger, and `account` names who pays. The local judge
    alone needs its resolved `checkpoint` and `load_engine`, which it calls only for uncached items.
    """
    if isinstance(settings, RulesSettings):
        return RulesJudge(settings)
    if isinstance(settings, AnthropicSettings):
        return AnthropicJudge(settings, folder, account)
    if checkpoint is None or load_engine is None:
        raise TypeError("the local judge needs `checkpoint` and `load_engine`")
    return LocalJudge(settings, folder, checkpoint, load_engine)
