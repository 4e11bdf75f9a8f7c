materialized: view
grain: Two of the three measures, correlated over the rows of `ladder_measures`.
key: [study, first_measure, second_measure]
columns:
  study: {type: string, description: The study's name.}
  first_measure: {type: string, description: "A column of `ladder_measures`."}
  second_measure: {type: string, description: Another.}
  n: {type: int64, description: "Rows with both. They share carriers, so there is no p."}
  rho: {type: double, description: Spearman's.}
