materialized: view
grain: One other prompt, over all finalists.
key: [study, frame, template, answer_order]
columns:
  study: {type: string, description: The study's name.}
  frame: {type: string, description: The label frame.}
  template: {type: string, description: The prompt template.}
  answer_order: {type: string, description: "`forward` or `reversed`."}
  name: {type: string, description: In what it differs from the native prompt.}
  n_finalists: {type: int64, description: The finalists.}
  n_agreeing: {type: int64, description: Those whose original still gets its label.}
  n_reversals: {type: int64, description: Those that still reverse.}
