"""The store holds immutable objects, their manifests, and a pointer for each partition."""

# ruff: noqa: F401
from eps_dagster.store.manifest import CheckResult, Manifest, StoredFile
from eps_dagster.store.objects import Damaged, Payload, file_sha256, is_present, write_atomically
from eps_dagster.store.shard import Row, Shard
from eps_dagster.store.store import Store
