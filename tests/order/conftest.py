"""Build one order study with a planted bias, once, through the command line."""

import shutil

import pytest

from tests.order.planted import planted, write_order
from tests.support.studies import Lab


@pytest.fixture(scope="session")
def order(tmp_path_factory, model_folder):
    """It is shared, so a test that writes must use `order_copy`."""
    lab = Lab(tmp_path_factory.mktemp("order"), model_folder)
    with pytest.MonkeyPatch.context() as patch, planted():
        patch.delenv("EPS_HOME", raising=False)
        patch.chdir(lab.root)
        write_order(lab)
        lab.outcome = lab.eps("run", "order")
    assert lab.outcome.status == 0, lab.outcome.err
    return lab


@pytest.fixture
def order_copy(order, lab):
    shutil.copytree(order.root, lab.root, dirs_exist_ok=True)
    return lab
