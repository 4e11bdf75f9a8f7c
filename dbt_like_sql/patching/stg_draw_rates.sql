select
    cell,
    coalesce(slot, 'none') as slot,
    coalesce(arm, 'anchors') as arm,
    getvariable('base_cap') as base_cap,
    getvariable('raised_cap') as raised_cap,
    count(*) as n_draws,
    count(*) filter (hit_base_cap) as n_hit_base_cap,
    count(*) filter (hit_raised_cap) as n_hit_raised_cap,
    count(*) filter (flag_empty) as n_empty,
    count(*) filter (flag_script) as n_script,
    count(*) filter (flag_repetition) as n_repetition,
    count(*) filter (flag_think_tag) as n_think_tag,
    count(*) filter (is_flagged) as n_flagged,
from draw_reads.audits
group by cell, slot, arm
order by cell, slot, arm
