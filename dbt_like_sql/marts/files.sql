select
    study,
    asset,
    "partition",
    name,
    path,
    sha256,
    size_bytes,
    n_rows,
    manifest,
    run_id,
from manifests.files
