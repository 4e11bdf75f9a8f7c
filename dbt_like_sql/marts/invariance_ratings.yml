materialized: view
grain: One rater's view of one variant, from the returned sheets.
key: [study, variant_id, rater]
columns:
  study: {type: string, description: The study's name.}
  variant_id: {type: string, description: The variant.}
  rater: {type: string, description: "As in the sheet, or else the name of its file."}
  equivalent: {type: string, description: "`yes`, `no` or `unsure`."}
  note: {type: string, description: The rater's note.}
