materialized: view
grain: One item under one escalation rule.
key: [study, item_id, rule]
columns:
  study: {type: string, description: The study's name.}
  item_id: {type: string, description: The item.}
  rule: {type: string, description: "`entropy`, `forward_entropy`, `mirror_jsd` or `mirror_tvd`."}
  regime: {type: string, description: "The item's regime, or `unlabelled`."}
  method: {type: string, description: The method whose answers count as right or wrong.}
  escalated: {type: bool, description: Whether the rule escalates it.}
  is_error: {type: bool, description: Whether that method's answer is wrong.}
  flipped: {type: bool, description: Whether a shift changes the canonical answer.}
