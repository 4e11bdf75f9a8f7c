import pytest

from eps_dagster.judge.provider.judge import AnthropicJudge
from eps_dagster.judge.settings import AnthropicSettings


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "judge"


@pytest.fixture
def judge(server, folder):
    """Open a new judge on each call, as a new process would."""

    def judge(account="tone", folder=folder, **options):
        quick = {"transport": "batch", "max_retries": 0, "settle_s": 0, "poll_interval_s": 0.01}
        return AnthropicJudge(AnthropicSettings(**quick | options), folder, account)

    return judge
