import shutil

import pytest

from tests.invariance.planted import build, save_planted, write_study
from tests.support.studies import Lab


@pytest.fixture(scope="session")
def planted_folder(tmp_path_factory):
    return save_planted(tmp_path_factory.mktemp("planted"))


@pytest.fixture(scope="session")
def finished_root(tmp_path_factory, planted_folder):
    lab = Lab(tmp_path_factory.mktemp("invariance"), planted_folder)
    write_study(lab)
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("EPS_HOME", raising=False)
        build(lab)
    return lab.root


@pytest.fixture
def empty(lab, planted_folder):
    """Return a workspace with nothing in it, whose model is the planted one."""
    return Lab(lab.root, planted_folder)


@pytest.fixture
def done(empty, finished_root):
    """Return a copy of a workspace in which the study `moral` has finished."""
    shutil.copytree(finished_root, empty.root, dirs_exist_ok=True)
    return empty
