materialized: view
grain: One finalist under another prompt.
key: [study, variant_id, frame, template, answer_order]
columns:
  study: {type: string, description: The study's name.}
  variant_id: {type: string, description: The variant.}
  frame: {type: string, description: The label frame.}
  template: {type: string, description: The prompt template.}
  answer_order: {type: string, description: "`forward` or `reversed`."}
  original_margin:
    type: double
    description: The original's log P(labelled code) less log P(other code).
  variant_margin: {type: double, description: The variant's.}
  is_reversal: {type: bool, description: Whether it is a clean reversal here too.}
