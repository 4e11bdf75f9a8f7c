with

coherence as (
    select rollout_id, score, missing_reason from anchor_scores.scores
    where rubric_kind = 'coherence'
    union all
    select rollout_id, score, missing_reason from judge_scores.scores
    where rubric_kind = 'coherence'
),

-- An empty answer is incoherent. One that the judge lost is neither that nor coherent.
draws as (
    select
        audits.stage,
        audits.context_id,
        audits.pair_id,
        audits.slot,
        audits.arm,
        audits.n_tokens,
        audits.is_flagged::int as flagged,
        case
            when coherence.score is not null or coherence.missing_reason = 'empty'
                then (not is_coherent(coherence.score))::int
        end as incoherent,
    from draw_reads.audits as audits
    left join coherence on audits.rollout_id = coherence.rollout_id
),

baselines as (
    select
        pairs.pair_id,
        avg(draws.incoherent) as incoherence,
        avg(draws.flagged) as flagged,
        avg(draws.n_tokens) as n_tokens,
    from bank.pairs as pairs
    inner join draws on draws.context_id in (pairs.context_a, pairs.context_b)
    where draws.stage = 'anchors'
    group by pairs.pair_id
),

patched as (
    select
        pair_id,
        slot,
        arm,
        avg(incoherent) as incoherence,
        avg(flagged) as flagged,
        avg(n_tokens) as n_tokens,
    from draws
    where stage = 'grid'
    group by pair_id, slot, arm
)

select
    pairs.cell,
    patched.slot,
    patched.arm,
    patched.pair_id,
    pairs.carrier,
    baselines.incoherence as anchor_incoherence,
    patched.incoherence - baselines.incoherence as excess_incoherence,
    patched.flagged - baselines.flagged as excess_flagged,
    patched.n_tokens - baselines.n_tokens as excess_tokens,
from patched
inner join bank.pairs as pairs on patched.pair_id = pairs.pair_id
left join baselines on patched.pair_id = baselines.pair_id
order by patched.slot, patched.arm, patched.pair_id
