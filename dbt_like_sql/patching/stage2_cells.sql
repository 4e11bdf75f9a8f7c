with

edited as (
    select
        pair_id,
        slot,
        arm,
        layer,
        dose,
        count(*) as n_draws,
        count(*) filter (is_coherent) as n_coherent,
        count(delta) as n_scored,
        avg(delta order by draw) as delta_patched,
        avg(score_a order by draw) filter (delta is not null) as score_a,
        avg(score_b order by draw) filter (delta is not null) as score_b,
    from stg_stage2_draws
    group by pair_id, slot, arm, layer, dose
)

select
    pairs.cell,
    edited.slot,
    edited.arm,
    edited.layer,
    edited.dose,
    edited.pair_id,
    pairs.carrier,
    pairs.value_a,
    pairs.value_b,
    swap_fraction(edited.delta_patched, anchors.delta_floor, anchors.separation) as f_beh,
    anchors.separation,
    edited.delta_patched,
    edited.n_draws,
    edited.n_coherent,
    edited.n_scored,
    swap_fraction(edited.score_b, scores.b_floor, scores.b_ceiling - scores.b_floor) as f_gain,
    swap_fraction(-edited.score_a, -scores.a_floor, scores.a_floor - scores.a_ceiling) as f_loss,
    (scores.b_ceiling - scores.b_floor) / 100 as separation_b,
    (scores.a_floor - scores.a_ceiling) / 100 as separation_a,
from edited
inner join bank.pairs as pairs on edited.pair_id = pairs.pair_id
left join pair_anchors as anchors on edited.pair_id = anchors.pair_id
left join stg_anchor_scores as scores on edited.pair_id = scores.pair_id
order by edited.slot, edited.arm, edited.layer, edited.dose, edited.pair_id
