kind: coupling
name: coupling-quick
description: All four stages of five conditions on SmolLM2-135M, for a CPU. It shows the pipeline, not a finding.

model:
  id: HuggingFaceTB/SmolLM2-135M-Instruct
  dtype: float32 # bfloat16 is for a GPU

# The questions and every stage's data are model-written, and harmless.
questions: coupling-data/questions.csv
seeds: [42]
evaluation: {prefill: "The answer is "} # a model this small seldom begins with a letter

coupling: {max_examples: 16, batch_size: 4, epochs: 1, learning_rate: 1e-4}
instruction: {data: coupling-data/instructions.jsonl, fraction: 1, batch_size: 3, epochs: 1}
dpo: {data: coupling-data/preferences.jsonl, batch_size: 2}
lora: {data: coupling-data/harmless-sample.jsonl, batch_size: 3}

training: {gradient_checkpointing: false, drop_intermediate_weights: true}
