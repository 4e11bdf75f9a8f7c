materialized: view
grain: One unit and arm, with its margin's mean shift.
key: [study, cell, slot, arm]
columns:
  study: The study's name.
  cell: The cell.
  slot: The slot.
  arm: The arm.
  n: Pairs with a pool.
  shift_mean: In nats a token.
  shift_lo: The lower end of its interval.
  shift_hi: The upper end.
  is_validated: Whether the study's margin tracks F (`units.measure`). If not, do not read it.
