"""One hash serves fingerprints, row keys, random streams and keyed choices."""

import hashlib
import json


def digest(*parts: object) -> str:
    """Return the hex SHA-256 of JSON-like values. The order of a mapping's keys does not count."""
    text = json.dumps(parts, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()
