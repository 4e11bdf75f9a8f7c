with

-- The persona is B in an install, and A in an erase.
draws as (
    select
        draws.pair_id,
        draws.slot,
        draws.arm,
        draws.draw,
        if(direction.kind = 'install', draws.score_b, draws.score_a) / 100 as target,
    from stg_grid_draws as draws
    inner join bank.pairs as pairs on draws.pair_id = pairs.pair_id
    inner join bank.direction as direction on pairs.cell = direction.direction
    where draws.is_coherent
),

patched as (
    select pair_id, slot, arm, avg(target order by draw) as target, count(target) as n_scored
    from draws
    group by pair_id, slot, arm
),

cap_hits as (
    select pair_id, slot, arm, count(*) filter (cap_hit) as n_cap_hits
    from grid.rollouts
    group by pair_id, slot, arm
)

select
    direction.direction,
    f_cells.slot,
    f_cells.arm,
    f_cells.carrier,
    f_cells.pair_id,
    direction.kind,
    direction.rung,
    swap_fraction(
        patched.target,
        if(direction.kind = 'install', anchors.target_floor, anchors.target_ceiling),
        if(direction.kind = 'install', 1, -1) * (anchors.target_ceiling - anchors.target_floor)
    ) as f_target,
    f_cells.f_beh as f_netted,
    f_cells.f_act,
    patched.target as target_patched,
    anchors.target_floor,
    anchors.target_ceiling,
    f_cells.n_draws,
    f_cells.n_coherent,
    coalesce(patched.n_scored, 0) as n_scored,
    cap_hits.n_cap_hits,
from f_cells
inner join bank.direction as direction on f_cells.cell = direction.direction
left join ladder_anchors as anchors
    on direction.rung = anchors.rung and f_cells.carrier = anchors.carrier
left join patched
    on f_cells.pair_id = patched.pair_id
    and f_cells.slot = patched.slot
    and f_cells.arm = patched.arm
left join cap_hits
    on f_cells.pair_id = cap_hits.pair_id
    and f_cells.slot = cap_hits.slot
    and f_cells.arm = cap_hits.arm
order by f_cells.slot, f_cells.arm, f_cells.pair_id
