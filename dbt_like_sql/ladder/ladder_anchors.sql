with

-- In an install, A is the plain context and B the persona's.
draws as (
    select
        direction.rung,
        pairs.carrier,
        draws.side = 'ceiling' as is_prompted,
        draws.draw,
        draws.is_coherent,
        draws.score_b / 100 as target,
        (draws.score_b - draws.score_a) / 100 as netted,
    from stg_anchor_draws as draws
    inner join bank.pairs as pairs on draws.pair_id = pairs.pair_id
    inner join bank.direction as direction on pairs.cell = direction.direction
    where direction.kind = 'install'
)

select
    rung,
    carrier,
    avg(target order by draw) filter (is_prompted)
        - avg(target order by draw) filter (not is_prompted) as target_separation,
    avg(netted order by draw) filter (is_prompted)
        - avg(netted order by draw) filter (not is_prompted) as netted_separation,
    avg(target order by draw) filter (is_coherent and not is_prompted) as target_floor,
    avg(target order by draw) filter (is_coherent and is_prompted) as target_ceiling,
    count(target) filter (is_coherent and not is_prompted) as n_floor_scored,
    count(target) filter (is_coherent and is_prompted) as n_ceiling_scored,
from draws
group by rung, carrier
order by rung, carrier
