select
    study,
    rung,
    context_id,
    n_scored,
    mean_score,
    passed,
from anchor_gate.donor_screen
