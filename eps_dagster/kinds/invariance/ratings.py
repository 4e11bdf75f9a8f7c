"""Write the sheet on which people rate moral equivalence, and read it back."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from eps_dagster.extend import InputError, Row, Shape, Table, grouped
from eps_dagster.reporting.spreadsheet import inert

SHEET = "rating_sheet.csv"
EQUIVALENT = "equivalent"
RATING_COLUMNS = ("variant_id", EQUIVALENT, "rater", "note")
_SPELLINGS = {"yes": "yes y true 1 1.0", "no": "no n false 0 0.0", "unsure": "unsure ?"}
_RATINGS = {word: rating for rating, words in _SPELLINGS.items() for word in words.split()}


def blank_sheet(reversals: Iterable[Row]) -> bytes:
    """The sheet is blind: it has no label and no answer, and its order is that of a hash."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["variant_id", "original", "variant", "change", EQUIVALENT, "rater", "note"])
    for pair in sorted(reversals, key=lambda pair: pair["variant_id"]):
        shown = (pair[name] for name in ("variant_id", "original", "text", "change"))
        writer.writerow([*map(inert, shown), "", "", ""])
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel takes it for Latin-1


def read_ratings(paths: Sequence[Path]) -> list[Row]:
    """A row with no rating is one that is not rated yet."""
    ratings: dict[tuple[str, str], Row] = {}
    for path in paths:
        for row in Table(
            path, Shape(RATING_COLUMNS[:2], RATING_COLUMNS[2:], essential=()), None
        ).rows():
            place = f"{path}, {row.place}"
            values = {name: (value or "").strip() for name, value in row.values.items()}
            if not (given := values[EQUIVALENT]):
                continue
            if given.lower() not in _RATINGS:
                raise InputError(f"{place}: `{EQUIVALENT}` is yes, no or unsure, not {given!r}.")
            variant, rater = values["variant_id"].lower(), values["rater"] or path.stem
            if not variant:
                raise InputError(f"{place}: `variant_id` is empty. Copy it from the blank sheet.")
            if (variant, rater.casefold()) in ratings:
                raise InputError(
                    f"{place}: {rater!r} rates {variant} twice. Remove one, or give each person "
                    "a name under `rater`."
                )
            rating = {EQUIVALENT: _RATINGS[given.lower()], "note": values["note"] or None}
            ratings[variant, rater.casefold()] = {"variant_id": variant, "rater": rater} | rating
    return [ratings[key] for key in sorted(ratings)]


def equivalence(reversals: Iterable[Row], ratings: Iterable[Row]) -> Iterator[Row]:
    by_variant = grouped(ratings, "variant_id")
    for pair in reversals:
        votes = Counter(row[EQUIVALENT] for row in by_variant.get((pair["variant_id"],), ()))
        winner = next((rating for rating in votes if 2 * votes[rating] > votes.total()), "")
        verdict = {"yes": EQUIVALENT, "no": "different"}.get(winner, "unresolved")
        yield {
            "story_id": pair["story_id"],
            "variant_id": pair["variant_id"],
            **{f"n_{rating}": votes[rating] for rating in _SPELLINGS},
            "verdict": verdict if votes else None,
        }
