"""Imports neither Dagster nor pydantic, so that the engine's tests run where only torch is."""

import gc
import os
import sys
from importlib.util import find_spec

import pytest

from eps_dagster.cli.launch import GC_THRESHOLD
from tests.support.openai_server import serving
from tests.support.syncing import sync_nothing

# Each test process gets one core.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_NUM_THREADS", "1")

gc.set_threshold(GC_THRESHOLD)  # as in `eps`, and in time for the libraries' imports

# The checkout's root is on the path. By these names, a patch would land on a second copy.
sys.modules |= dict.fromkeys(("assets", "resources", "sensors", "dbt_like_sql"))


def pytest_configure():
    """Triton chooses its interpreter when it is imported, and transformers imports it."""
    if find_spec("triton"):
        import torch

        if not torch.cuda.is_available():
            os.environ["TRITON_INTERPRET"] = "1"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test is slow if its fixture is a whole study that takes most of a minute."""
    whole_studies = {"ladder": "ladder", "coupling": "built"}  # by folder
    for item in items:
        if whole_studies.get(item.path.parent.name) in item.fixturenames:
            item.add_marker(pytest.mark.slow)


def pytest_collection_finish():
    """The libraries are imported and live for good, so spare each collection a visit to them."""
    gc.collect()
    gc.freeze()


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")


@pytest.fixture(scope="session", autouse=True)
def shortcuts():
    with pytest.MonkeyPatch.context() as patch:
        sync_nothing(patch.setattr)
        if find_spec("matplotlib"):
            from tests.support.fonts import share_font_subsets

            share_font_subsets(patch.setattr)
        yield


@pytest.fixture(scope="session")
def model_folder(tmp_path_factory):
    from tests.support.studies import save_model

    return save_model(tmp_path_factory.mktemp("model"))


@pytest.fixture
def lab(tmp_path, model_folder, monkeypatch):
    """An empty workspace, which is the current folder."""
    from tests.support.studies import Lab

    monkeypatch.chdir(tmp_path)
    for name in ("EPS_HOME", "EPS_WORKSPACE"):
        monkeypatch.delenv(name, raising=False)
    return Lab(tmp_path, model_folder)


@pytest.fixture
def server(monkeypatch):
    """A stand-in for the Anthropic API, and the only address that the SDK is given."""
    yield from serving("anthropic", monkeypatch)


@pytest.fixture
def openai_server(monkeypatch):
    """The same for OpenAI's API."""
    yield from serving("openai", monkeypatch)
