with

layers as (
    select
        pair_id,
        slot,
        arm,
        read_layer,
        generate_subscripts(f_act_by_layer, 1) - 1 as layer,
        unnest(f_act_by_layer) as f_act,
    from f_act.f_act
)

-- Summing in pair order makes the last bit of a mean, and so its rank, the same on every run.
select
    f_cells.cell,
    f_cells.slot,
    f_cells.arm,
    layers.layer,
    bool_and(layers.layer = layers.read_layer) as is_read_layer,
    count(*) as n_pairs,
    avg(layers.f_act order by layers.pair_id) as f_act_mean,
    avg(f_cells.f_beh order by layers.pair_id) as f_beh_mean,
    count(*) >= getvariable('agreement_min_pairs')
    and min(layers.f_act) < max(layers.f_act)
    and min(f_cells.f_beh) < max(f_cells.f_beh) as is_screened,
from layers
inner join f_cells
    on layers.pair_id = f_cells.pair_id
    and layers.slot = f_cells.slot
    and layers.arm = f_cells.arm
where
    abs(f_cells.separation) >= getvariable('min_separation')
    and f_cells.f_beh is not null
    and layers.f_act is not null
group by f_cells.cell, f_cells.slot, f_cells.arm, layers.layer
order by f_cells.cell, f_cells.slot, f_cells.arm, layers.layer
