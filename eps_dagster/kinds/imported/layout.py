"""Find and read the files of a published run, in a folder or in a dataset on the Hub."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from eps_dagster.errors import InputError
from eps_dagster.inputs.hub import Address, download_dataset
from eps_dagster.inputs.json_records import parse
from eps_dagster.kinds.imported.records import L
from eps_dagster.store.objects import file_sha256

ANCHOR_TABLE = "anchors.jsonl"
EFFECT_TABLES = {
    "steered": "f_cells.jsonl",
    "shuffled": "null_shuffled_cells.jsonl",
    "crosstype": "null_crosstype_cells.jsonl",
}
TABLES = (ANCHOR_TABLE, *EFFECT_TABLES.values())
BANK, STATES = "bank.json", "vc_bank.pt"
SHARDS = {
    "anchors": "anchors/anchors_*.jsonl",
    "grid": "grid/shard_*.jsonl",
    "stage2": "stage2/stage2_shard_*.jsonl",
}
SCORES = {stage: f"scores/*.{stage}.scores.jsonl" for stage in SHARDS}

_SKIPPED_FOLDER = re.compile(r"anchors_gate|preregen_superseded|\..*")  # repeated or old anchors
# A ladder lies within a patching run's folders, and has the same file names.
_LADDER_FOLDER = re.compile(r"(.*_)?ladder(_.*)?")
_HUB_FILES = (
    *TABLES,
    *(f"f_metrics/{name}" for name in TABLES),
    *(f"raw_completions/{pattern}" for pattern in SHARDS.values()),
    *(f"raw_completions/judge_raw/{pattern}" for pattern in SCORES.values()),
    f"analysis_tensors/vc_bank/{BANK}",
)


@dataclass(frozen=True)
class Run:
    root: Path
    label: str  # the folder's name, or the Hub address with its commit
    paths: tuple[PurePosixPath, ...]  # relative to the root
    hashes: dict[str, str] = field(default_factory=dict)  # of every file that has been opened

    def matching(self, pattern: str) -> list[str]:
        return [str(path) for path in self.paths if path.match(pattern)]

    def without_ladder(self) -> "Run":
        return replace(self, paths=_outside(_LADDER_FOLDER, self.paths))

    def single(self, name: str) -> str | None:
        found = self.matching(name)
        if len(found) > 1:
            raise InputError(
                f"{self.root} holds both {found[0]} and {found[1]}. Name the folder of one run."
            )
        return next(iter(found), None)

    def open(self, name: str) -> Path:
        self.hashes[name] = file_sha256(self.root / name)
        return self.root / name

    def lines(self, pattern: str, model: type[L]) -> list[L]:
        rows = []
        for name in self.matching(pattern):
            path = self.open(name)
            with path.open("rb") as file:  # bytes, whose lines end at a newline and nowhere else
                for number, line in enumerate(file, 1):
                    if line.strip():
                        place = f"{path}, line {number}"
                        row = parse(line, model, place)
                        row.source_file, row.source_place = name, place
                        rows.append(row)
        return rows


def locate(source: str, *, with_states: bool) -> Run:
    folder = Path(source).expanduser()
    if folder.is_dir():
        return _run(folder, folder.resolve().name)
    address = Address.parse(source, any_path=True)
    if folder.exists() or not address:
        raise InputError(
            f"{source} is neither a folder nor an address on the Hub, which is written "
            "hf://datasets/OWNER/DATASET/PREFIX."
        )
    prefix = address.prefix.strip("/")
    wanted = (*_HUB_FILES, *([f"analysis_tensors/vc_bank/{STATES}"] if with_states else ()))
    patterns = [str(PurePosixPath(prefix, pattern)) for pattern in wanted]
    snapshot = download_dataset(address.repository, address.revision, patterns)
    label = str(Address(address.repository, snapshot.name, prefix))
    # One cache folder serves every run of a dataset, so others may lie beside this one.
    return _run(snapshot / prefix, label, within=wanted)


def _run(root: Path, label: str, within: Iterable[str] = ("**/*",)) -> Run:
    found = (path for pattern in within for path in root.glob(pattern) if path.is_file())
    paths = (PurePosixPath(path.relative_to(root).as_posix()) for path in found)
    return Run(root, label, _outside(_SKIPPED_FOLDER, sorted(paths)))


def _outside(folder: re.Pattern[str], paths: Iterable[PurePosixPath]) -> tuple[PurePosixPath, ...]:
    return tuple(path for path in paths if not any(map(folder.fullmatch, path.parts[:-1])))
