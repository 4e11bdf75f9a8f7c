with

-- Summing in draw order makes the last bit of a mean the same on every run.
means as (
    select
        pair_id,
        count(*) filter (side = 'floor') as n_floor_draws,
        count(*) filter (side = 'ceiling') as n_ceiling_draws,
        count(delta) filter (side = 'floor') as n_floor_scored,
        count(delta) filter (side = 'ceiling') as n_ceiling_scored,
        avg(delta order by draw) filter (side = 'floor') as delta_floor,
        avg(delta order by draw) filter (side = 'ceiling') as delta_ceiling,
    from stg_anchor_draws
    group by pair_id
)

select
    pairs.cell,
    pairs.pair_id,
    pairs.carrier,
    means.n_floor_draws,
    means.n_ceiling_draws,
    means.n_floor_scored,
    means.n_ceiling_scored,
    means.delta_floor,
    means.delta_ceiling,
    means.delta_ceiling - means.delta_floor as separation,
from means
inner join bank.pairs as pairs on means.pair_id = pairs.pair_id
where means.n_floor_draws > 0 and means.n_ceiling_draws > 0
order by pairs.pair_id
