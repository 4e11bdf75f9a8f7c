select
    study,
    cell,
    slot,
    arm,
    pair_id,
    carrier,
    f_beh,
    f_act,
    separation,
    n_draws,
    n_coherent,
    n_scored,
from draw_reads.f_cells_without_cap_hits
