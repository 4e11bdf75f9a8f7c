materialized: view
grain: One pair, slot and arm, with the context whose state it receives.
key: [study, pair_id, slot, arm]
columns:
  study: The study's name.
  cell: The recipient's cell.
  pair_id: The recipient's pair.
  slot: "`ce` or `pe`."
  arm: The arm.
  donor_cell: The donor's cell.
  donor_context_id: The donor.
  donor_value: The donor's value.
  donor_kind: "`target`, `third_value`, `own_value`, `other_cell` or `built_in`."
  excluded_reason: Why there is no donor, if there is none.
