materialized: view
grain: One conflict cell, slot and arm. A balance is -1 for the instruction, +1 for the examples.
key: [study, cell, slot, arm]
columns:
  study: {type: string, description: The study's name.}
  cell: {type: string, description: The cell.}
  slot: {type: string, description: "`ce` or `pe`."}
  arm: {type: string, description: The arm.}
  n: {type: int64, description: "Pairs behind the row, or carriers in a two-value cell."}
  floor_balance: {type: double, description: "(demonstrated - instructed) / 100, unpatched."}
  patched_balance: {type: double, description: "The same, patched."}
  ceiling_balance: {type: double, description: "The same two rubrics, under context B."}
  shift_mean: {type: double, description: Patched minus floor.}
  shift_lo: {type: double, description: Its lower bound.}
  shift_hi: {type: double, description: Its upper bound.}
  normalised_mean:
    type: double
    description: The shift over ceiling minus floor, which is F_beh.
  normalised_lo: {type: double, description: Its lower bound.}
  normalised_hi: {type: double, description: Its upper bound.}
