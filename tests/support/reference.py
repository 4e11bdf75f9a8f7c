"""The published results, which are not shipped. Tests that need them skip where they are absent."""

from pathlib import Path

import pytest
from pyarrow import csv

REFERENCE = Path(__file__).resolve().parents[3] / "shared" / "reference"

needs_reference = pytest.mark.skipif(
    not REFERENCE.is_dir(), reason=f"the published tables are not in {REFERENCE}"
)


def read_reference(name):
    options = csv.ConvertOptions(null_values=[""], strings_can_be_null=True)  # "null" is a verdict
    return csv.read_csv(REFERENCE / name, convert_options=options).to_pylist()
