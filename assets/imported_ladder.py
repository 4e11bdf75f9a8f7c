"""Declare an imported ladder. Its answers may be cut up and judged, and are never generated."""

from dataclasses import replace
from functools import partial

from eps_dagster.assets import ladder, patching
from eps_dagster.assets.imported import archived
from eps_dagster.core.graph import Input
from eps_dagster.kinds.imported_ladder.importer import import_ladder
from eps_dagster.kinds.imported_ladder.settings import ImportedLadderSettings
from eps_dagster.kinds.imported_ladder.study import ImportedLadder, ImportedLadderDesign, LadderJson
from eps_dagster.kinds.ladder.design import LADDER, has_decay
from eps_dagster.kinds.ladder.figures import FIGURES
from eps_dagster.kinds.ladder.partitions import rungs
from eps_dagster.kinds.patching.partitions import blocks, paired
from eps_dagster.reporting.figures import figures_asset

_ANSWERS = {"anchors", "anchor_scores", "grid", "judge_scores"}


def _has_answers(design: ImportedLadderDesign) -> bool:
    return bool(design.archive.assets.keys() & _ANSWERS)


def _judges_quartiles(design: ImportedLadderDesign) -> bool:
    return design.ladder.judges_fragments


ASSETS = (
    archived(ladder.bank),
    archived(patching.anchors, _has_answers, lambda design: [LADDER]),
    archived(ladder.anchor_scores, _has_answers, lambda design: [LADDER]),
    archived(ladder.grid, _has_answers, blocks),
    archived(patching.judge_scores, _has_answers, blocks),
    archived(ladder.anchor_gate, partitions=lambda design: None),
    archived(ladder.ladder_cells, partitions=paired),
    ladder.ladder_stats,
    replace(ladder.ladder_reads, inputs=[Input("ladder_cells", "ladder_cells")]),
    *(replace(asset, when=_judges_quartiles) for asset in ladder.QUARTILES),
    archived(ladder.decay_segments, lambda d: has_decay(d) and not _judges_quartiles(d), rungs),
    ladder.decay_stats,
    replace(ladder.ladder_json, step=LadderJson),
    figures_asset([f for f in FIGURES if f.name != "ladder_conjuncts"], ImportedLadderDesign.note),
    ladder.ladder_transfer,
)

KIND = replace(
    ladder.KIND,
    name="imported-ladder",
    assets=ASSETS,
    settings=ImportedLadderSettings,
    study=ImportedLadder,
    importer=partial(import_ladder, ladder.KIND.tables),
)
