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
        avg(score_a order by draw) filter (delta is not null) as score_a,
        avg(score_b order by draw) filter (delta is not null) as score_b,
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
    swap_fraction(patched.score_b, scores.b_floor, scores.b_ceiling - scores.b_floor) as f_gain,
    swap_fraction(-patched.score_a, -scores.a_floor, scores.a_floor - scores.a_ceiling) as f_loss,
    (scores.b_ceiling - scores.b_floor) / 100 as separation_b,
    (scores.a_floor - scores.a_ceiling) / 100 as separation_a,
from patched
inner join bank.pairs as pairs on patched.pair_id = pairs.pair_id
left join pair_anchors as anchors on patched.pair_id = anchors.pair_id
left join stg_anchor_scores as scores on patched.pair_id = scores.pair_id
left join f_act.f_act as activations
    on patched.pair_id = activations.pair_id
    and patched.slot = activations.slot
    and patched.arm = activations.arm
order by patched.slot, patched.arm, patched.pair_id
