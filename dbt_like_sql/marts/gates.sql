select
    study,
    gate,
    asset,
    "partition",
    passed,
    severity,
    relaxed,
    message,
from manifests.verdicts
