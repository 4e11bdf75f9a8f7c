select
    study,
    rung,
    carrier,
    target_separation,
    netted_separation,
    passed,
    rung_survived,
from anchor_gate.gate
