materialized: view
grain: One carrier, rendered with the plain system message and with none.
key: [study, carrier]
columns:
  study: {type: string, description: The study's name.}
  carrier: {type: string, description: The carrier.}
  n_tokens_explicit: {type: int64, description: With the plain system message.}
  n_tokens_omitted: {type: int64, description: With none.}
  is_equal: {type: bool, description: The two are the same tokens.}
