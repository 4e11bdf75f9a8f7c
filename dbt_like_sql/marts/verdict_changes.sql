select
    study,
    other_study,
    cell,
    slot,
    verdict,
    other_verdict,
    changed,
    steered_mean,
    other_steered_mean,
from judge_agreement.changes
