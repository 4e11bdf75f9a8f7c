"""The product outside the checkout, in a folder with modules named like its own."""

import json
import os
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import pytest
import yaml

from tests.support.processes import is_listening, two_free_ports, wait_for

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[1]


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def pip_install(binaries, package):
    pip = (sys.executable, "-m", "pip", "--python", binaries / "python")
    run(*pip, "install", "--no-deps", package)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """`build` makes it from the source distribution, which is so tested too."""
    run(sys.executable, "-m", "build", "--outdir", folder := tmp_path_factory.mktemp("dist"), ROOT)
    (built,) = folder.glob("*.whl")
    return built


@pytest.fixture
def install(lab, tmp_path_factory, monkeypatch):
    """Return a function that installs us in a new environment, and gives its `bin`."""

    def install(package):
        venv.create(home := tmp_path_factory.mktemp("venv"))
        pip_install(home / "bin", package)
        # The dependencies are borrowed. A folder named in a .pth file has its own .pth files
        # ignored, so the checkout, which is installed there by one, stays out of sight.
        (packages,) = home.glob("lib/*/site-packages")
        (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
        for name in ("assets", "resources"):
            (lab.root / f"{name}.py").write_text("raise SystemExit('the module of the user ran')")
        monkeypatch.setenv("PYTHONPATH", ".")
        code = "import eps_dagster.definitions as module; print(module.__file__)"
        assert run(home / "bin/python", "-c", code).startswith(str(packages))
        return home / "bin"

    return install


def assets_in_the_ui(eps):
    port, query = two_free_ports(), {"query": "{assetNodes {assetKey {path}}}"}
    headers = {"Content-Type": "application/json"}
    request = Request(f"http://127.0.0.1:{port}/graphql", json.dumps(query).encode(), headers)
    with subprocess.Popen([eps, "ui", "--port", str(port)]) as process:
        try:
            wait_for(lambda: is_listening(port) or process.poll() is not None, "the UI")
            with build_opener(ProxyHandler({})).open(request) as response:
                nodes = json.load(response)["data"]["assetNodes"]
        finally:
            process.terminate()
    return {"/".join(node["assetKey"]["path"]) for node in nodes}


def test_the_wheel_holds_one_package(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    assert {name.split("/")[0] for name in names if ".dist-info/" not in name} == {"eps_dagster"}
    linked = {"eps_dagster/assets/patching.py", "eps_dagster/dbt_like_sql/patching/f_cells.sql"}
    assert linked <= set(names)


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a git checkout")
def test_a_copy_from_git_has_every_file_of_the_package(lab, install):
    binaries = install(f"git+{ROOT.as_uri()}")
    (package,) = binaries.parent.glob("lib/*/site-packages/eps_dagster")
    linked = [path.name for path in (ROOT / "eps_dagster").iterdir() if path.is_symlink()]
    listed = run("git", "-C", ROOT, "ls-tree", "-rz", "--name-only", "HEAD", "eps_dagster", *linked)
    expected = {name.removeprefix("eps_dagster/") for name in listed.split("\0") if name}
    files = (path for path in package.rglob("*") if path.is_file() and path.suffix != ".pyc")
    assert {path.relative_to(package).as_posix() for path in files} == expected - set(linked)
    lab.write()
    assert "grid" in run(binaries / "eps", "plan", "tone")


def test_an_installed_copy_runs_a_study_and_serves_it(lab, install, wheel):
    eps = install(wheel) / "eps"
    lab.write()
    assert "quickstart.csv" in run(eps, "init", "quickstart")
    assert "Dagster UI" in run(eps, "run", "tone")
    assert run(eps, "sql", "select count(*) from units", "--format", "csv").endswith("2\n")
    assert {"tone/grid", "quickstart/figures"} <= assets_in_the_ui(eps)


def test_the_example_kind_installs_and_runs_its_preset(lab, install, wheel):
    binaries = install(wheel)
    pip_install(binaries, ROOT / "examples" / "system-prompts")
    run(binaries / "eps", "init", "pirate")
    path = lab.workspace.studies_folder / "pirate.yaml"
    tiny = {"model": {"id": os.fspath(lab.model)}, "sampling": {"max_new_tokens": 4}}
    path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | tiny))
    assert "share with the trait" in run(binaries / "eps", "run", "pirate")
    assert lab.sql("select count(*) from trait_rates.rates") == [(3,)]
