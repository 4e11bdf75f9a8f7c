import os

import pytest

from eps_dagster.judge.provider.judge import AnthropicJudge
from eps_dagster.judge.settings import AnthropicSettings
from tests.support.anthropic_server import AnthropicServer


@pytest.fixture
def server(monkeypatch):
    """The only address that the SDK is given."""
    for name in [name for name in os.environ if name.startswith("ANTHROPIC_")]:
        monkeypatch.delenv(name)
    with AnthropicServer() as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "judge"


@pytest.fixture
def judge(server, folder):
    """Opens a new judge on each call, as a new process would."""

    def judge(account="tone", folder=folder, **options):
        quick = {"transport": "batch", "max_retries": 0, "settle_s": 0, "poll_interval_s": 0.01}
        return AnthropicJudge(AnthropicSettings(**quick | options), folder, account)

    return judge
