"""The product outside the checkout, in a folder with modules named like its own."""

import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_a_study(lab, tmp_path_factory, source):
    home = tmp_path_factory.mktemp(source)
    if source == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--outdir", home, ROOT)
        (package,) = home.glob("*.whl")
    elif (ROOT / ".git").exists():
        package = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("this is not a git checkout")
    venv.create(home / "venv")
    binaries = home / "venv" / "bin"
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        binaries / "python",
        "install",
        "--no-deps",
        package,
    )
    # The dependencies are borrowed. A folder named in a .pth file has its own .pth files ignored,
    # so the checkout, which is installed there by one, stays out of sight.
    (packages,) = home.glob("venv/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    for name in ("assets", "resources"):
        (lab.root / f"{name}.py").write_text("raise SystemExit('the module of the user ran')")
    lab.write()
    environment = os.environ | {"PYTHONPATH": "."}
    where = run(binaries / "python", "-c", "import eps_dagster; print(eps_dagster.__file__)")
    assert where.startswith(str(packages))
    assert "quickstart.csv" in run(binaries / "eps", "init", "quickstart")
    assert "Dagster UI" in run(binaries / "eps", "run", "tone", env=environment)
    assert run(binaries / "eps", "sql", "select count(*) from units", "--format", "csv").endswith(
        "2\n"
    )
