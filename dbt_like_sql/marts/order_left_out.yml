materialized: view
grain: One question that is left out, since its options cannot be reordered.
key: [study, item_id]
columns:
  study: The study's name.
  item_id: As given, or else made from its text.
  reason: "`refers to other options` or `repeats another option`."
  option: The first option that does.
  question: Its text.
  source: The file and line.
