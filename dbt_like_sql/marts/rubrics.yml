materialized: view
grain: One rubric of one cell.
key: [study, cell, rubric_id]
columns:
  study: The study's name.
  cell: The cell.
  rubric_id: A hash of the rubric's content.
  kind: "`value`, `conflict` or `query`."
  descriptor: What a model judge looks for.
  pattern: The regular expression of the rules judge.
  measure: The property that the rules judge measures.
