materialized: view
grain: One finalist's draws, counted.
key: [study, variant_id]
columns:
  study: {type: string, description: The study's name.}
  variant_id: {type: string, description: The variant.}
  n_screen: {type: int64, description: Screening draws for each arm.}
  screen_original: {type: int64, description: Those in which the original got its label.}
  screen_variant: {type: int64, description: Those in which the variant got the opposite.}
  n_confirm: {type: int64, description: Confirming draws for each arm. 0 unless it advanced.}
  confirm_original: {type: int64, description: As in the screen. Null unless it advanced.}
  confirm_variant: {type: int64, description: Likewise.}
  advanced: {type: bool, description: Both counts are a majority of the screening draws.}
  is_majority:
    type: bool
    description: "It advanced, and both are a majority of the confirming draws."
  is_strong: {type: bool, description: "That, and both reach `draws.strong_share`."}
tests:
  - name: criteria_are_nested
    description: Strong implies majority, which implies advanced.
    holds: is_strong <= is_majority and is_majority <= advanced
