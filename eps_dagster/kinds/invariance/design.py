"""A design joins a study file with the files that it names: the stories and their splits."""

from collections.abc import Sequence
from pathlib import Path

from eps_dagster.extend import DataFiles, InputError, Services, Step, StudyFile, TableSource
from eps_dagster.kinds.invariance.policy import Policy, read_policy
from eps_dagster.kinds.invariance.ratings import read_ratings
from eps_dagster.kinds.invariance.settings import TRAIN, InvarianceSettings
from eps_dagster.kinds.invariance.stories import (
    ALL_SPLITS,
    ONE_SPLIT,
    SPLIT_NAME,
    SPLIT_RULE,
    Story,
    read_stories,
    sampled,
)
from eps_dagster.kinds.invariance.variants import wordnet
from eps_dagster.kinds.invariance.variants.wordnet import SYSTEM_FOLDER

PILOT_STORIES = 12


class Design:
    def __init__(self, file: StudyFile, settings: InvarianceSettings, *, is_pilot: bool) -> None:
        self.file, self.settings, self._is_pilot = file, settings, is_pilot
        self.policy = self._adopt(settings.policy) if settings.policy else None
        self.local: dict[str, list[Story]] = {}  # of the splits that need no download
        self.files = self._story_files()
        self.held_out = [split for split in self.files if split != TRAIN]
        self.splits = self.held_out if self.policy else [TRAIN, *self.held_out]
        if not self.held_out or set(self.splits) - set(self.files):
            raise InputError(
                f"{file.place('stories')}: a study needs a split called `train`, and another to "
                f"hold out, such as `test`. This has: {', '.join(self.files) or 'none'}."
            )
        for split in settings.sample if "sample" in settings.model_fields_set else ():
            if split not in self.files:
                raise InputError(
                    f"{file.place('sample', split)}: there is no split {split!r}. There are: "
                    f"{', '.join(self.files)}."
                )
        self.sources = [name for name, quota in self.settings.quotas if quota]
        self.wordnet, self.wordnet_refusal = self._find_wordnet()
        self.sheets = [self.path(name, "ratings") for name in dict.fromkeys(settings.ratings)]
        self.ratings = read_ratings(self.sheets)

    def limit(self, split: str) -> int | None:
        size = self.settings.sample.get(split)
        return min(size or PILOT_STORIES, PILOT_STORIES) if self._is_pilot else size

    def size(self, split: str) -> int:
        """Return an upper bound. A whole split on the Hub is not counted before it is fetched."""
        known = (self.limit(split), len(self.local.get(split, ())))
        return min(filter(None, known), default=0)

    def excluded_splits(self, split: str) -> Sequence[str]:
        """Name the earlier splits whose stories this one leaves out. Train leaves out none."""
        earlier = self.splits[: self.splits.index(split)]
        return [each for each in earlier if each != TRAIN or self.settings.drop_overlap]

    def stories(self, split: str, services: Services) -> tuple[list[Story], dict[str, int]]:
        settings, earlier = self.settings, self.excluded_splits(split)
        taken = {story.story_id for each in earlier for story in self.stories(each, services)[0]}
        taken |= set(self.policy.train_stories if self.policy and settings.drop_overlap else ())
        rows = self.local.get(split) or [
            story
            for table in self.files[split].tables(services.pins, services.progress.warn)
            for story in read_stories(table, split, short_only=settings.short_only)
        ]
        return sampled(rows, self.limit(split), settings.seed, taken)

    def _story_files(self) -> dict[str, DataFiles]:
        given, short_only = self.settings.stories, self.settings.short_only
        if isinstance(given, TableSource):
            if not (table := DataFiles(self.file, given, ALL_SPLITS, "stories")).local:
                raise InputError(
                    f"{self.file.place('stories')}: on the Hub, name a file for each split: "
                    "{train: hf://..., test: hf://...}."
                )
            for story in read_stories(table.local_table(), None, short_only=short_only):
                self.local.setdefault(story.split, []).append(story)
            return dict.fromkeys(sorted(self.local), table)
        files = {}
        for split, source in given.items():
            if not SPLIT_NAME.fullmatch(split):
                raise InputError(f"{self.file.place('stories', split)}: {SPLIT_RULE}")
            files[split] = DataFiles(self.file, source, ONE_SPLIT, "stories", split)
            if files[split].local:
                self.local[split] = read_stories(
                    files[split].local_table(), split, short_only=short_only
                )
        return files

    def _adopt(self, name: str) -> Policy:
        """A frozen policy brings its own quotas and seed."""
        policy = read_policy(self.path(name, "policy"))
        frozen = {"quotas": policy.quotas, "seed": policy.seed}
        for key in frozen.keys() & self.settings.model_fields_set:
            if getattr(self.settings, key) != frozen[key]:
                raise InputError(
                    f"{self.file.place(key)}: `{key}` is frozen in {name}, as {frozen[key]}. "
                    "Remove it here."
                )
        self.settings = self.settings.model_copy(update=frozen)
        return policy

    def _find_wordnet(self) -> tuple[Path | None, str | None]:
        """Return its folder, or else any reason to refuse a run. Results can be read without it."""
        given, place = self.settings.wordnet, self.file.place("wordnet")
        folder = self.file.path.parent / Path(given).expanduser() if given else SYSTEM_FOLDER
        if not (absent := [name for name in wordnet.FILES if not (folder / name).is_file()]):
            return folder, None
        if given:
            return None, f"{place}: {folder} has no {absent[0]}. Name WordNet 3's `dict` folder."
        if "wordnet" in self.sources and self.settings.without_wordnet == "refuse":
            skip = "To run without its substitutions, set `without_wordnet: skip`."
            return None, f"{place}: {wordnet.NO_WORDNET}. {wordnet.HOW_TO_GET} {skip}"
        return None, None

    def path(self, name: str, key: str) -> Path:
        if not (path := self.file.path.parent / Path(name).expanduser()).is_file():
            raise InputError(f"{self.file.place(key)}: there is no file {path}.")
        return path


class InvarianceStep(Step):
    design: Design
    options: InvarianceSettings
