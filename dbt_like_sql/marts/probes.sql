select
    study,
    cell,
    slot,
    skipped_reason,
    max_auc,
    best_layer,
    band,
    probe_positive,
    sees_duplicates,
    duplicate_share,
    transfer_auc,
    transfer_auc_held_out,
from probe.probes
