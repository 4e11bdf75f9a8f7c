materialized: view
grain: One answer slot of one forward pass.
key: [study, item_id, ordering]
columns:
  study: The study's name.
  item_id: The item, or the size of a content-free prompt.
  ordering: "`shift_0` and so on, `mirror_forward`, `mirror_reversed` or `content_free`."
  probabilities: Of each option, in the canonical order, normalised over the labels.
  logprobs: Of each label, as shown, normalised over the vocabulary.
  mass: The share of the whole distribution that the labels have.
