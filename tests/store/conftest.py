import shutil
from contextlib import chdir

import pytest

from tests.support.hub_server import loopback_hub
from tests.support.keeping import few_figures, write_small
from tests.support.studies import Lab


@pytest.fixture(scope="session")
def _finished(tmp_path_factory, model_folder):
    root = tmp_path_factory.mktemp("finished")
    with chdir(root), few_figures(), pytest.MonkeyPatch.context() as patch:
        patch.delenv("EPS_HOME", raising=False)
        write_small(lab := Lab(root, model_folder))
        lab.build(until=None)
    return root


@pytest.fixture
def done(lab, _finished):
    """A workspace of its own, in which the study `tone` has been run to its end."""
    shutil.copytree(_finished, lab.root, dirs_exist_ok=True)
    with few_figures():
        yield lab


@pytest.fixture
def hub(tmp_path_factory):
    with loopback_hub(tmp_path_factory.mktemp("hub-cache")) as served:
        yield served
