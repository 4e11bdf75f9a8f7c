"""From a study's `judge` block to a judge."""

from pathlib import Path

from eps_dagster.judge.interface import Judge
from eps_dagster.judge.provider.judge import AnthropicJudge
from eps_dagster.judge.rules import RulesJudge
from eps_dagster.judge.settings import AnthropicSettings, RulesSettings


def open_judge(settings: RulesSettings | AnthropicSettings, folder: Path, account: str) -> Judge:
    if isinstance(settings, RulesSettings):
        return RulesJudge(settings)
    return AnthropicJudge(settings, folder, account)
