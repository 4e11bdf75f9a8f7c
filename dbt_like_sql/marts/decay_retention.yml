materialized: view
grain: One model's answers in one arm, counted under each rung that reads them.
key: [study, model, arm]
columns:
  study: {type: string, description: The study's name.}
  model: {type: string, description: The model that gave the answers.}
  arm: {type: string, description: "`steered`, `ceiling` (prompted) or `floor` (plain)."}
  n_answers: {type: int64, description: Before the length gate. Null if that is not known.}
  n_long_enough: {type: int64, description: Those that were cut into quartiles.}
  n_coherent: {type: int64, description: Of them the coherent ones.}
  n_fragments_unscored: {type: int64, description: Quartiles without a score.}
  n_correlated: {type: int64, description: Answers with all four scores and one for the whole.}
  whole_rho:
    type: double
    description: Spearman's rho of their mean quartile score and that of the whole.
