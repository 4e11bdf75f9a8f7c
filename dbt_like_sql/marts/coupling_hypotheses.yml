materialized: view
grain: One hypothesis after one stage, on one split. The last stage's on `held_out` is the result.
key: [study, stage, split, hypothesis]
columns:
  study: {type: string, description: The study's name.}
  stage: {type: string, description: "`coupling`, `instruction`, `dpo` or `lora`."}
  split:
    type: string
    description: "`held_out`, or `full` for all questions, those trained on included."
  hypothesis: {type: string, description: "`H1`, `H2`, `H3` or `kill`."}
  claim: {type: string, description: What it says.}
  verdict: {type: string, description: "`supported`, `refuted`, `underpowered` or `not tested`."}
  reason: {type: string, description: Why it is underpowered or not tested.}
  estimate: {type: double, description: "H1's smallest step, H2's or H3's difference, or the span."}
  lo: {type: double, description: The lower end of its interval over questions and seeds.}
  hi: {type: double, description: The upper end.}
  holds_by_point_estimate: {type: bool, description: "The published rule, which has no interval."}
tests:
  - name: verdicts_have_intervals
    description: Nothing is supported or refuted without an interval.
    holds: verdict in ('underpowered', 'not tested') or lo is not null
