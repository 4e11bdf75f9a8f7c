"""Build one ladder with planted effects, once, through the command line."""

import shutil

import pytest

from tests.support.ladders import ALWAYS, NEVER, Script, scripted, write_ladder
from tests.support.studies import Lab

FADING = (1, 1, 0, 0)
PLANTED = Script(
    steered={
        ("install_pirate", "ce"): FADING,
        ("install_pirate", "pe"): ALWAYS,
        ("install_butler", "ce"): FADING,
        ("erase_monk", "ce"): NEVER,
    },
    donors={"list": "pirate"},
)


@pytest.fixture(scope="session")
def ladder(tmp_path_factory, model_folder):
    """Tests share this ladder, so one that writes must use `ladder_copy`."""
    lab = Lab(tmp_path_factory.mktemp("ladder"), model_folder)
    with pytest.MonkeyPatch.context() as patch, scripted(PLANTED):
        patch.delenv("EPS_HOME", raising=False)
        patch.chdir(lab.root)
        write_ladder(lab)
        lab.outcome = lab.eps("run", "rungs")
    assert lab.outcome.status == 0, lab.outcome.err
    return lab


@pytest.fixture
def ladder_copy(ladder, lab):
    shutil.copytree(ladder.root, lab.root, dirs_exist_ok=True)
    with scripted(PLANTED):
        yield lab
