"""An imported ladder's answers may be cut up and judged, and are never generated."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from eps_dagster.extend import InputError, Pins, Step, Store
from eps_dagster.kinds.imported.archive import Archive
from eps_dagster.kinds.imported.importer import UNNAMED_MODEL
from eps_dagster.kinds.imported.scores import JUDGE
from eps_dagster.kinds.imported.study import ArchivedStudy
from eps_dagster.kinds.imported_ladder.settings import (
    NOT_PUBLISHED,
    ImportedLadderSettings,
    require_open,
)
from eps_dagster.kinds.ladder.decay.stats import SEGMENTS_ASSET
from eps_dagster.kinds.ladder.design import LadderDesign, ladder_design
from eps_dagster.kinds.ladder.steps import stats
from eps_dagster.kinds.ladder.study import LadderStudy
from eps_dagster.kinds.patching.bank.rubrics import require_usable
from eps_dagster.kinds.patching.design import footer_note


class LadderJson(stats.LadderJson):
    shown = stats.LadderJson.shown - {"draws", "sampling"}  # defaults say nothing of these answers


@dataclass(frozen=True, eq=False, kw_only=True)
class ImportedLadderDesign(LadderDesign):
    ladder: ImportedLadderSettings
    archive: Archive
    folder: Path

    @property
    def requests(self) -> Mapping[str, str]:
        return {key: text for key, text in self.ladder.carriers.items() if text != NOT_PUBLISHED}

    def about(self, step: Step) -> dict[str, str]:
        return {"model": self.settings.model.name}

    def note(self) -> str:
        judged = f" for the quartiles, and {JUDGE.name} for whole answers"
        return footer_note(self) + (judged if self.ladder.judges_fragments else "")


class ImportedLadder(ArchivedStudy, LadderStudy):
    design: ImportedLadderDesign

    def make_design(self) -> LadderDesign:
        file, settings = self.file, self.settings
        require_open(settings, file)
        archive, own = self.read_archive(), ladder_design(settings, file, is_pilot=False)
        for install in own.installs.values():
            if install.key not in archive.assets["bank"]:
                raise InputError(
                    f"{file.place('rungs', install.rung)}: the run has no rung {install.rung!r}."
                )
        if settings.judges_fragments:
            self._require_judgeable(archive)
        elif settings.decay.enabled and SEGMENTS_ASSET not in archive.assets:
            raise InputError(f"{file.place('decay')}: no scores of quartiles were imported.")
        return ImportedLadderDesign(
            own.settings, own.cells, ladder=settings, archive=archive, folder=self.folder
        )

    def pins(self, store: Store, *, persist: bool = True) -> Pins:
        # Cutting the answers into quartiles takes the model's tokenizer.
        owner = LadderStudy if self.settings.judges_fragments else ArchivedStudy
        return owner.pins(self, store, persist=persist)

    def counts(self) -> Mapping[str, int]:
        rows = self.design.archive.rows
        return {
            "rungs": len(self.design.installs),
            "pairs": rows("pairs", "bank"),
            "anchor_rollouts": rows("rollouts", "anchors"),
            "grid_rollouts": rows("rollouts", "grid"),
            "quartile_scores": rows(SEGMENTS_ASSET, SEGMENTS_ASSET),
        }

    def _require_judgeable(self, archive: Archive) -> None:
        file, settings = self.file, self.settings
        if not archive.assets.keys() >= {"anchors", "grid"}:
            raise InputError(
                f"{file.place('decay')}: no answers were imported, to cut up and judge."
            )
        if settings.model.id == UNNAMED_MODEL:
            raise InputError(
                f"{file.place('model')}: quartiles are counted in tokens, so set `model.id` to the "
                "model that gave the answers. Only its tokenizer is read."
            )
        for name, rung in settings.rungs.items():
            require_usable(
                rung.rubric, settings.judge, f"{file.place('rungs', name)}: rung {name!r}"
            )
