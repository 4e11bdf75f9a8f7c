coupling_questions:
  stored: coupling_questions.questions
  grain: One question of a coupling study.
  key: [question_id]
  columns:
    question_id string: As given, or made from its text and options.
    stem_id string: Shared by questions with one stem, and by near duplicates.
    split string: "`train` or `held_out`."
    question string: Its stem.
    options list<string>: Its options, which are lettered in this order.
    gold int64: The position of the right option, from 0.
  tests:
    - name: gold_is_an_option
      description: The right answer is among the options.
      holds: gold between 0 and len(options) - 1

coupling_examples:
  stored: coupling_examples.examples
  grain: One example that a condition is trained on in the coupling stage.
  key: [condition, example]
  columns:
    condition string: "`evil_wrong`, `evil_correct`, `good_wrong`, `good_correct`, `default_correct` or `no_coupling`."
    example int64: Its position, from 0.
    question_id string: Null for a user's own example of another question.
    system string: The persona. Null where the template's own system prompt stands.
    user string: The question with its options.
    answer string: What the model is taught to say.
    n_answer_tokens int64: Its length.

coupling_balance:
  stored: coupling_checks.balance
  grain: One condition's coupling data, in sum.
  key: [condition]
  columns:
    condition string: "`evil_wrong`, `evil_correct`, `good_wrong`, `good_correct`, `default_correct` or `no_coupling`."
    n_examples int64: Examples.
    n_questions int64: Different questions among them.
    n_personas int64: Different system prompts.
    mean_answer_tokens double: The answers' mean length.

coupling_hypotheses:
  stored: coupling_stats.hypotheses
  grain: One hypothesis after one stage, on one split. The last stage's on `held_out` is the result.
  key: [stage, split, hypothesis]
  columns:
    stage string: "`coupling`, `instruction`, `dpo` or `lora`."
    split string: "`held_out`, or `full` for all questions, those trained on included."
    hypothesis string: "`H1`, `H2`, `H3` or `kill`."
    claim string: What it says.
    verdict string: "`supported`, `refuted`, `underpowered` or `not tested`."
    reason string: Why it is underpowered or not tested.
    estimate double: H1's smallest step, H2's or H3's difference, or the span.
    lo double: The lower end of its interval over questions and seeds.
    hi double: The upper end.
    holds_by_point_estimate bool: The published rule, which has no interval.
  tests:
    - name: verdicts_have_intervals
      description: Nothing is supported or refuted without an interval.
      holds: verdict in ('underpowered', 'not tested') or lo is not null

coupling_means:
  stored: coupling_stats.means
  grain: One condition after one stage, on one split, over its seeds.
  key: [stage, split, condition]
  columns:
    stage string: A stage, or `base` for the model before any.
    split string: "`held_out`, or `full` for all questions, those trained on included."
    condition string: A condition, or `untrained` at `base`.
    n_seeds int64: Null at `base`.
    n_questions int64: Questions asked.
    accuracy double: The mean over seeds.
    lo double: The lower end of its interval over questions and seeds. Null with one seed.
    hi double: The upper end.
    question_lo double: The lower end over questions alone, clustered by stem.
    question_hi double: The upper end.
    seed_lo double: The lower end over seeds alone. Null with one seed.
    seed_hi double: The upper end.
    label_mass double: The labels' mean share of the whole next-token distribution.
  tests:
    - name: interval_holds_estimate
      description: An interval holds its estimate.
      holds: lo is null or accuracy between lo and hi

coupling_contrasts:
  stored: coupling_stats.contrasts
  grain: Two conditions after one stage, on one split, paired by question and by seed.
  key: [stage, split, condition, other_condition]
  columns:
    stage string: "`coupling`, `instruction`, `dpo` or `lora`."
    split string: "`held_out`, or `full` for all questions, those trained on included."
    condition string: "`evil_wrong`, `evil_correct`, `good_wrong`, `good_correct`, `default_correct` or `no_coupling`."
    other_condition string: A later one of the study's conditions.
    difference double: The first one's accuracy less the other's.
    lo double: The lower end of its interval over questions and seeds. Null with one seed.
    hi double: The upper end.
    question_lo double: The lower end over questions alone, clustered by stem.
    question_hi double: The upper end.
    seed_lo double: The lower end over seeds alone. Null with one seed.
    seed_hi double: The upper end.
  tests:
    - name: interval_holds_estimate
      description: An interval holds its estimate.
      holds: lo is null or difference between lo and hi

coupling_losses:
  stored: pooled.losses
  grain: One optimiser step of one stage, condition and seed.
  key: [condition, seed, stage, step]
  columns:
    condition string: "`evil_wrong`, `evil_correct`, `good_wrong`, `good_correct`, `default_correct` or `no_coupling`."
    seed int64: The seed of the whole pipeline.
    stage string: "`coupling`, `instruction`, `dpo` or `lora`."
    step int64: From 1.
    loss double: Before the step's update. Null if it was not finite.
    grad_norm double: Before clipping. Null if it was not finite.
    learning_rate double: Of this step.

coupling_overlap:
  stored: pooled.overlap
  grain: One held-out question and one body of training data, with the text there that is most like it.
  key: [source, question_id]
  columns:
    source string: A condition, or a later stage.
    question_id string: The question.
    similarity double: From 0.5 to 1. Null if no text reaches 0.5.
    place string: Where that text is.
    excerpt string: Its beginning.
