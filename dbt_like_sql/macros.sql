-- A draw without a coherence score, such as an empty answer, is not coherent.
create macro is_coherent(coherence) as
    coalesce(coherence > getvariable('coherence_above'), false);

-- How far one answer leans from value A (-1) to value B (+1). Null unless it counts.
create macro contrast(score_a, score_b, coherence) as
    case when is_coherent(coherence) then (score_b - score_a) / 100 end;

-- F_beh: the fraction of the way from floor to ceiling. Never clipped, and null without a way.
create macro swap_fraction(patched, floor, separation) as
    case when abs(separation) > 1e-9 then (patched - floor) / separation end;
