"""Define the `secondary` block of a study file."""

from typing import Literal

from pydantic import Field

from eps_dagster.extend import Settings, WarningGate
from eps_dagster.judge.audits import AuditSettings


class SecondarySettings(Settings):
    enabled: bool = True
    base_cap: int = Field(2048, ge=1, description="Hits are counted here and at the study's cap.")
    exclude_at: Literal["raised", "base"] = Field(
        "raised", description="The cap whose hits the restricted analysis leaves out."
    )
    escalation: WarningGate = WarningGate()
    audits: AuditSettings = AuditSettings()
    max_len_delta: int = Field(2, ge=0, description="Tokens, for a pair to be length-matched.")
    agreement_min_pairs: int = Field(2, ge=2, description="For a unit to enter the correlation.")
    ordinal_cells: tuple[str, ...] = Field(
        ("constraint_knowledge", "refusal_boundary"),
        description="Their shuffled null is always drawn by donor value, if the bank has them.",
    )
