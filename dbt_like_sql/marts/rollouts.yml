materialized: view
grain: One generation.
key: [study, rollout_id]
columns:
  study: The study's name.
  rollout_id: Stage, context or pair, slot, arm, layer and dose if it has them, and draw.
  stage: "`anchors`, `grid` or `stage2`."
  cell: The cell.
  slot: The patched slot. Null for anchors.
  arm: The arm. Null for anchors.
  layer: The layer of a single-layer edit. Otherwise null.
  dose: The multiplier of an added vector. Otherwise null.
  pair_id: The pair. Null for anchors.
  context_id: The prompt that was answered.
  donor_context_id: The context whose state was installed, or in stage 2 moved towards.
  draw: The draw's number, from 0.
  text: The answer, without special tokens.
  token_ids: Its tokens, without the stop token.
  n_tokens: How many they are.
  stop_reason: "`stop` or `length`."
  cap_hit: Whether the token cap cut it off.
  injection_error: Relative distance between the intended state and the installed one.
  partition: The shard that holds it.
