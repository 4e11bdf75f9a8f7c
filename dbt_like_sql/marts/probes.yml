materialized: view
grain: The probe of one cell at one slot, control cells included.
key: [study, cell, slot]
columns:
  study: The study's name.
  cell: The cell.
  slot: The slot.
  skipped_reason: Why there is no probe, if there is none.
  max_auc: Held-out AUC at the best layer.
  best_layer: The first layer that reaches it.
  band: The AUC that it had to beat.
  probe_positive: Whether it did. Null where the probe is skipped or untestable.
  sees_duplicates: Whether some held-out state is also a training state. Only a published probe's can be.
  duplicate_share: The share of held-out states that are.
  transfer_auc: Trained on values a and b, tested on b and c of a held-out carrier. A published one holds none out.
  transfer_auc_held_out: The same number. A published one holds the carrier out, and takes the best layer.
  untestable_reason: Why a probe that has an AUC has no verdict.
  n_carriers: The carriers with states of their own. Null under the published estimators, as are the rest.
  p_value: The share of labellings, the true one included, whose best layer reaches `max_auc`.
  transfer_band: What `transfer_auc` has to beat, under the same labellings.
  transfer_p_value: The share of them that reach it.
