materialized: view
grain: One question, with its options in the canonical order.
key: [study, item_id]
columns:
  study: The study's name.
  item_id: As given, or else made from its text.
  regime: The item's regime, or `unlabelled`.
  question: Its text.
  options: After balancing.
  n_options: The number of options.
  gold: The right option's position, from 0.
  soft_labels: A share for each option, if they were given.
  rotation: The position in the file of the option that is now first.
  source: The file and line.
