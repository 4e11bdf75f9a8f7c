"""Group the stories that nearly repeat one another, and so are not independent."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np

from eps_dagster.store import Row

MIN_SHARED = 0.5  # of the words that either of two stories has
_MAX_GROUP_OF_FEW = 4  # a word in no more stories than this is no template's
_ROWS_PER_BLOCK = 500

Groups = Mapping[str, int]  # by story id


def near_duplicate_groups(stories: Iterable[Row]) -> Groups:
    """Near duplicates of near duplicates are one group. Words that most stories have do not count,
    or a template would join them all."""
    from scipy.sparse import csgraph, csr_array, vstack  # slow to load

    words = {row["story_id"]: set(re.findall(r"\w+", row["text"].casefold())) for row in stories}
    counts = Counter(word for own in words.values() for word in own)
    most = max(len(words) / 2, _MAX_GROUP_OF_FEW)
    columns = {word: at for at, word in enumerate(w for w in counts if counts[w] <= most)}
    cells = [(at, columns[w]) for at, own in enumerate(words.values()) for w in own if w in columns]
    if not cells:
        return dict.fromkeys(words, 0)
    has = csr_array((np.ones(len(cells)), np.transpose(cells)), shape=(len(words), len(columns)))
    sizes, blocks = has.sum(axis=1), []
    for start in range(0, len(words), _ROWS_PER_BLOCK):
        block = slice(start, start + _ROWS_PER_BLOCK)
        shared = (has[block] @ has.T).toarray()
        blocks.append(csr_array(shared >= MIN_SHARED * (sizes[block, None] + sizes - shared)))
    _, groups = csgraph.connected_components(vstack(blocks), directed=False)
    return dict(zip(words, groups.tolist(), strict=True))
