"""`dtype: auto` is settled when the model's work is first launched, and then pinned."""

import subprocess
import sys

import pytest

from eps_dagster.core.progress import Progress
from eps_dagster.inference.judges import cache_key_fields
from eps_dagster.inputs import dtypes
from eps_dagster.inputs.models import Model
from eps_dagster.resources.bundle import Resources
from tests.order.planted import planted, questions, write_order
from tests.support.keeping import due, elsewhere

READOUTS = "order_readouts"


@pytest.fixture(autouse=True)
def machine(monkeypatch):
    """The machine begins as a laptop. Call it with the devices of the next machine."""

    def become(devices):
        monkeypatch.setenv("EPS_DEVICES", devices)
        monkeypatch.setattr("eps_dagster.execution.services.worker_devices", lambda: [devices])

    monkeypatch.delenv("EPS_DEVICES", raising=False)
    monkeypatch.setattr(dtypes, "DRIVER_FILES", ())
    monkeypatch.setattr("eps_dagster.execution.services.worker_devices", list)
    return become


def write(lab, name="order", **model):
    model = {"id": str(lab.model), **model}
    write_order(lab, name, questions(2, 0), model=model, shards=1, timing={"items": 0})


def dtype_of(lab, name="order"):
    study = lab.study(name)
    return study.pins(lab.store, persist=False).model(study.model).settings.dtype


def launch(lab, name="order", *, on_cluster=False):
    services = Resources.on(lab.store).services(lab.study(name), Progress(), force=False, run_id="")
    services.pin_dtypes(on_cluster=on_cluster)


def test_a_run_on_a_cpu_pins_float32_for_the_pilot_the_study_and_its_import(
    lab, machine, tmp_path_factory
):
    write(lab)
    assert lab.eps("run", "order", "--pilot", "--asset", READOUTS).status == 0
    machine("cuda:0")
    launch(lab)
    assert dtype_of(lab) == dtype_of(lab, "order-pilot") == "float32"
    lab.build("order", until=READOUTS)
    assert {m.origin.study for m in lab.store.all_current("order", READOUTS)} == {"order-pilot"}
    outcome = lab.eps("publish", "order", "--out", "out", "--unfinished")
    assert outcome.status == 0, outcome.err
    left = due(lab, "order")
    with elsewhere(tmp_path_factory.mktemp("reader")) as reader:
        assert reader.eps("import", lab.root / "out").status == 0
        assert (dtype_of(reader), due(reader, "order")) == ("float32", left)


def test_nothing_is_pinned_before_the_models_work(lab, machine):
    write(lab)
    assert lab.eps("plan", "order").status == 0
    lab.build("order", until="order_prompts")
    launch(lab)  # which leaves no result, as when the model does not fit
    assert dtype_of(lab) == "float32"
    machine("cuda:0")
    launch(lab)
    assert dtype_of(lab) == "bfloat16"


def test_a_laptop_sends_bfloat16_to_a_cluster(lab):
    write(lab)
    study = lab.study("order")
    pins = study.pins(lab.store)  # as the sender's, which are made before the launch
    assert pins.model(study.model).settings.dtype == "float32"
    launch(lab, on_cluster=True)
    assert pins.model(study.model).settings.dtype == dtype_of(lab) == "bfloat16"
    write(lab, "on-cpus", device="cpu")
    launch(lab, "on-cpus", on_cluster=True)
    assert dtype_of(lab, "on-cpus") == "float32"


def test_results_in_bfloat16_keep_their_study_so_on_a_cpu(lab):
    lab.write(model={"dtype": "bfloat16"})
    lab.build(until="anchors")
    lab.write(model={"dtype": "auto"})
    launch(lab, "tone")
    assert {key[1] for key in lab.build(until="anchors") if isinstance(key, tuple)} == {"unchanged"}
    assert dtype_of(lab, "tone") == "bfloat16"


def test_a_local_judge_has_a_dtype_of_its_own(lab, machine):
    lab.write(model={"dtype": "bfloat16"}, judge={"kind": "local", "model": str(lab.model)})
    study = lab.study()

    def held():
        found = cache_key_fields(study.judges[0], study.pins(lab.store))
        return found["dtype"], found.get("logits")

    launch(lab, "tone")
    assert held() == ("float32", None)
    machine("cuda:0")
    launch(lab, "tone")
    assert held() == ("bfloat16", "float32")


@pytest.mark.parametrize(("dtype", "is_read_again"), [("float32", False), ("bfloat16", True)])
def test_only_readouts_from_rounded_logits_are_read_again(lab, monkeypatch, dtype, is_read_again):
    write(lab, dtype=dtype)
    with monkeypatch.context() as earlier, planted() as first:
        earlier.setattr(
            Model, "readout_settings", property(lambda model: {"model": model.identity})
        )
        lab.build("order", until=READOUTS)
    with planted() as again:
        lab.build("order", until=READOUTS)
    assert first and again == (first if is_read_again else [])


def test_resolving_it_imports_no_torch(lab):
    write(lab)
    code = (
        "import sys; from eps_dagster.core.workspace import Workspace; "
        "from eps_dagster.execution.plan import make_plan; "
        "w = Workspace.current(); make_plan(w.find('order'), w.store); "
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    assert lab.store.read_note("order", dtypes.NOTE) is None
