materialized: view
grain: One pair, slot and arm, with its teacher-forced margin.
key: [study, pair_id, slot, arm]
columns:
  study: The study's name.
  cell: The cell.
  slot: The slot.
  arm: The arm.
  pair_id: The pair.
  margin: Under the patch, the pool's B answers less its A answers, in nats a token.
  floor_margin: The same in context A with no patch.
  shift: The margin less the floor.
