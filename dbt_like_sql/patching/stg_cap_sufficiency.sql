with

-- Those that a run at the base cap would have generated again, whole, at the raised one.
over_the_trigger as (
    select stage, cell
    from draw_reads.audits
    where getvariable('raised_cap') > getvariable('base_cap')
    group by stage, cell
    having count(*) filter (hit_base_cap) > getvariable('max_cap_share') * count(*)
)

select
    audits.stage,
    audits.cell,
    contexts.value,
    count(*) as n_draws,
    count(*) filter (audits.hit_base_cap) as n_hit_base_cap,
    count(*) filter (audits.hit_raised_cap) as n_hit_raised_cap,
    avg(audits.hit_raised_cap::int) as raised_share,
from draw_reads.audits as audits
inner join over_the_trigger
    on audits.stage = over_the_trigger.stage
    and audits.cell = over_the_trigger.cell
inner join bank.contexts as contexts on audits.context_id = contexts.context_id
group by audits.stage, audits.cell, contexts.value
order by audits.stage, audits.cell, contexts.value
