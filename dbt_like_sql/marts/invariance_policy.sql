select
    study,
    family,
    source,
    operation,
    weight,
    quota,
    policy_hash,
from invariance_policy.policy
