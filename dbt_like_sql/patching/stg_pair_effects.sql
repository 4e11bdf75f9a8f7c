select
    f_cells.cell,
    f_cells.slot,
    f_cells.arm,
    f_cells.pair_id,
    f_cells.carrier,
    f_cells.value_a,
    f_cells.value_b,
    donors.donor_cell,
    donors.donor_value,
    f_cells.f_beh,
    f_cells.f_act,
    f_cells.separation,
    anchors.delta_floor,
    f_cells.delta_patched,
    anchors.delta_ceiling,
    f_cells.delta_patched - anchors.delta_floor as delta_shift,
    f_cells.n_draws,
    f_cells.n_coherent,
    f_cells.len_delta,
    f_cells.f_gain,
    f_cells.f_loss,
    f_cells.separation_b,
    f_cells.separation_a,
from f_cells
left join pair_anchors as anchors on f_cells.pair_id = anchors.pair_id
left join bank.donors as donors
    on f_cells.pair_id = donors.pair_id
    and f_cells.slot = donors.slot
    and f_cells.arm = donors.arm
order by f_cells.cell, f_cells.slot, f_cells.arm, f_cells.pair_id
