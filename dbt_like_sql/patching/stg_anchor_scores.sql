-- Summing in draw order makes the last bit of a mean the same on every run.
select
    pair_id,
    avg(score_a order by draw) filter (side = 'floor') as a_floor,
    avg(score_b order by draw) filter (side = 'floor') as b_floor,
    avg(score_a order by draw) filter (side = 'ceiling') as a_ceiling,
    avg(score_b order by draw) filter (side = 'ceiling') as b_ceiling,
from stg_anchor_draws
where delta is not null
group by pair_id
