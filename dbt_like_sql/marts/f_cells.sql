with

patched as (
    select
        pair_id,
        slot,
        arm,
        count(*) as n_draws,
        count(*) filter (is_coherent) as n_coherent,
        count(delta) as n_scored,
        avg(delta order by draw) as delta_patched,
    from stg_grid_draws
    group by pair_id, slot, arm
)

select
    pairs.cell,
    patched.slot,
    patched.arm,
    patched.pair_id,
    pairs.carrier,
    pairs.value_a,
    pairs.value_b,
    swap_fraction(patched.delta_patched, anchors.delta_floor, anchors.separation) as f_beh,
    activations.f_act,
    anchors.separation,
    patched.delta_patched,
    patched.n_draws,
    patched.n_coherent,
    patched.n_scored,
    pairs.len_delta,
from patched
inner join bank.pairs as pairs on patched.pair_id = pairs.pair_id
left join pair_anchors as anchors on patched.pair_id = anchors.pair_id
left join f_act.f_act as activations
    on patched.pair_id = activations.pair_id
    and patched.slot = activations.slot
    and patched.arm = activations.arm
order by patched.slot, patched.arm, patched.pair_id
