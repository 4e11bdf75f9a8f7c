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
  probe_positive: Whether it did.
  sees_duplicates: Whether some held-out state is also a training state.
  duplicate_share: The share of held-out states that are.
  transfer_auc: Trained on values a and b, tested on b and c. The states of b are in both.
  transfer_auc_held_out: The same with the tested carrier left out of training.
