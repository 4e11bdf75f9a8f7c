import gc
from importlib import import_module

import pytest


@pytest.fixture(scope="session", autouse=True)
def quick_collections():
    """Every stage ends with a collection, which would otherwise visit all the libraries again."""
    import_module("eps_dagster.kinds.coupling.training.stage")
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def on_loopback(monkeypatch):
    """Make the processes of a sharded launch talk to each other over loopback."""
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")


@pytest.fixture(scope="session")
def built(tmp_path_factory, model_folder):
    """Run the quick preset on a tiny model, with a sixth condition, through the command line."""
    from tests.coupling.studies import write
    from tests.support.studies import Lab

    lab = Lab(tmp_path_factory.mktemp("coupling"), model_folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(lab.root)
        for name in ("EPS_HOME", "EPS_WORKSPACE"):
            patch.delenv(name, raising=False)
        conditions = ["evil_wrong", "evil_correct", "good_wrong", "good_correct"]
        write(lab, conditions=[*conditions, "default_correct", "no_coupling"])
        lab.planned = lab.eps("plan", "pairs", "--json")
        lab.ran = lab.eps("run", "pairs")
    assert lab.ran.status == 0, lab.ran.err
    return lab


@pytest.fixture
def study(built, monkeypatch):
    """Give the built study to tests that leave it as it is."""
    monkeypatch.chdir(built.root)
    for name in ("EPS_HOME", "EPS_WORKSPACE"):
        monkeypatch.delenv(name, raising=False)
    return built
