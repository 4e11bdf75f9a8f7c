"""An imported ladder as a study. Its answers may be cut up and judged, and are never generated."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from eps_dagster.core.step import WHOLE, Step
from eps_dagster.core.study import Study
from eps_dagster.errors import InputError
from eps_dagster.inputs.models import Pins, Unpinned
from eps_dagster.inputs.study_file import StudyFile
from eps_dagster.kinds.imported.archive import archive_files, read_archive
from eps_dagster.kinds.imported.importer import UNNAMED_MODEL
from eps_dagster.kinds.imported.scores import JUDGE
from eps_dagster.kinds.imported.steps import Imported
from eps_dagster.kinds.imported_ladder.importer import KIND
from eps_dagster.kinds.imported_ladder.settings import NOT_PUBLISHED, read_settings
from eps_dagster.kinds.ladder.decay import parts as decay
from eps_dagster.kinds.ladder.decay.stats import SEGMENTS_ASSET, DecayStats
from eps_dagster.kinds.ladder.design import LADDER, ladder_design
from eps_dagster.kinds.ladder.figures.specs import decay_figures, ladder_figures
from eps_dagster.kinds.ladder.steps.reads import LadderReads
from eps_dagster.kinds.ladder.steps.stats import LadderJson, LadderStats
from eps_dagster.kinds.ladder.steps.transfer import Transfer
from eps_dagster.kinds.ladder.study import LadderStudy
from eps_dagster.kinds.patching.rubrics import require_usable
from eps_dagster.kinds.patching.steps.figures import footer_note
from eps_dagster.reporting.figures import Figures
from eps_dagster.store.store import Store

_ANSWERS = ("anchors", "anchor_scores", "grid", "judge_scores")


class ImportedSummary(LadderJson):
    __doc__ = LadderJson.__doc__
    shown = LadderJson.shown - {"draws", "sampling"}  # the defaults say nothing of these answers


class ImportedLadder(LadderStudy):
    kind = KIND

    def __init__(self, file: StudyFile, *, is_pilot: bool = False) -> None:
        settings = self._settings = read_settings(file)
        if is_pilot:
            raise InputError(f"{settings.name} is imported, and generates nothing to pilot.")
        Study.__init__(self, file, settings, is_pilot=False)
        self._folder = file.path.parent / settings.files
        self._archive = read_archive(self._folder, file.place("files"))
        self.design = ladder_design(settings, file, is_pilot=False)
        for install in self.design.installs.values():
            if install.key not in self._archive.assets["bank"]:
                raise InputError(
                    f"{file.place('rungs', install.rung)}: the run has no rung {install.rung!r}."
                )
        if settings.judges_fragments:
            self._require_judgeable()
        elif settings.decay.enabled and SEGMENTS_ASSET not in self._archive.assets:
            raise InputError(f"{file.place('decay')}: no scores of quartiles were imported.")

    def source_files(self) -> Sequence[Path]:
        return [self.file.path, *archive_files(self._folder)]

    def pins(self, store: Store, *, hold: bool = True) -> Pins:
        if self._settings.judges_fragments:  # which takes the model's tokenizer
            return super().pins(store, hold=hold)
        return Unpinned(store, self.account, self._folder)

    def make_steps(self) -> Sequence[Step]:
        design, settings = self.design, self._settings
        figures = ladder_figures(design, has_conjuncts=False)
        figures += decay_figures(design) if settings.decay.enabled else []
        note = footer_note(design)
        if settings.judges_fragments:
            note += f" for the quartiles, and {JUDGE.name} for whole answers"
        return [
            self._imported("bank", list(design.cells)),
            *self._answers(),
            self._imported("anchor_gate", [WHOLE]),
            self._imported("ladder_cells", design.paired),
            LadderStats(design),
            LadderReads(design, ()),
            *self._decay(),
            ImportedSummary(design),
            Figures(figures, note),
            *([Transfer(design)] if settings.compare_with else []),
        ]

    def counts(self) -> Mapping[str, int]:
        return {
            "rungs": len(self.design.installs),
            "pairs": self._archive.rows("pairs", "bank"),
            "anchor_rollouts": self._archive.rows("rollouts", "anchors"),
            "grid_rollouts": self._archive.rows("rollouts", "grid"),
            "quartile_scores": self._archive.rows(SEGMENTS_ASSET, SEGMENTS_ASSET),
        }

    def _require_judgeable(self) -> None:
        file, settings = self.file, self._settings
        if not self._archive.assets.keys() >= {"anchors", "grid"}:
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

    def _answers(self) -> Iterator[Step]:
        if self._archive.assets.keys() & set(_ANSWERS):
            for name in _ANSWERS:
                is_plain = name.startswith("anchor")
                yield self._imported(name, [LADDER] if is_plain else list(self.design.blocks))

    def _decay(self) -> Iterator[Step]:
        if self._settings.judges_fragments:
            carriers = self._settings.carriers.items()
            yield from decay.steps(self.design, {k: t for k, t in carriers if t != NOT_PUBLISHED})
        elif self._settings.decay.enabled:
            yield self._imported(SEGMENTS_ASSET, list(self.design.installs))
            yield DecayStats(self.design, has_fragments=False)

    def _imported(self, name: str, keys: Sequence[str]) -> Step:
        about = {"model": self.model.name}
        return Imported(name, keys, self.tables[name], self._archive, self._folder, about)
