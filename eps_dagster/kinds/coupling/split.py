"""Hold out questions by stem, so that no copy of a held-out question is trained on."""

from collections import Counter
from collections.abc import Sequence

from eps_dagster.extend import Row, digest
from eps_dagster.inputs.questions import Question
from eps_dagster.kinds.coupling.examples import posed
from eps_dagster.kinds.coupling.names import HELD_OUT, TRAIN
from eps_dagster.kinds.coupling.overlap import QuestionIndex, normalised
from eps_dagster.kinds.coupling.settings import SplitSettings


def stem_ids(questions: Sequence[Question], near_duplicate_above: float) -> list[str]:
    """Questions share one if their stems are the same, or through a chain of near duplicates."""
    from scipy.cluster.hierarchy import DisjointSet  # slow to load

    stems = [normalised(question.text) for question in questions]
    index, groups = QuestionIndex([(q.text, q.options) for q in questions]), DisjointSet(stems)
    for stem, question in zip(stems, questions, strict=True):
        for other, similarity in index.matches(posed(question.text, question.options)).items():
            if similarity > near_duplicate_above:
                groups.merge(stem, stems[other])
    names = {stem: f"s{digest(min(group))[:10]}" for group in groups.subsets() for stem in group}
    return [names[stem] for stem in stems]


def split_rows(questions: Sequence[Question], settings: SplitSettings) -> list[Row]:
    """Stems are held out in the order of a keyed hash, while they fit in the share."""
    stems = stem_ids(questions, settings.near_duplicate_above)
    sizes, room, held_out = Counter(stems), round(settings.held_out * len(stems)), set()
    for stem in sorted(sizes, key=lambda stem: digest(settings.seed, stem)):
        if sizes[stem] <= room:
            held_out.add(stem)
            room -= sizes[stem]
    return [
        {"question_id": q.id, "stem_id": stem, "split": HELD_OUT if stem in held_out else TRAIN}
        | {"question": q.text, "options": list(q.options), "gold": q.gold}
        for q, stem in zip(questions, stems, strict=True)
    ]
