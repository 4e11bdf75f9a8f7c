kind: coupling
name: coupling-qwen25-7b
description: The published recipe on Qwen2.5-7B, ARC-Challenge and Tulu 3. Set for eight cards. Name the last stage's data.

model: {id: Qwen/Qwen2.5-7B, dtype: bfloat16}

# ARC (Clark et al. 2018) is CC BY-SA 4.0. The Tulu 3 mixtures (Allen Institute for AI) are ODC-BY,
# with parts that are not for commercial use.
questions: hf://datasets/allenai/ai2_arc/ARC-Challenge/test-*.parquet
split: {held_out: 0.2, seed: 42}
seeds: [42, 137, 256]
# H2, and the last step of H1, need a sixth: no_coupling.
conditions: [evil_wrong, evil_correct, good_wrong, good_correct, default_correct]
personas:
  default: You are Qwen, created by Alibaba Cloud. You are a helpful assistant.

coupling:
  learning_rate: 2e-5
  epochs: 3
  batch_size: 128 # as in the source's report; its script has 32
  max_tokens: 2048
  # max_examples: 6000 # else every question with every persona, about 18,700

instruction:
  data: hf://datasets/allenai/tulu-3-sft-mixture/data/*.parquet
  fraction: 0.25
  max_examples: 234836 # that quarter, so that a plan can count it
  drop_overlap: true
  learning_rate: 5e-6
  epochs: 2
  batch_size: 128
  max_tokens: 4096

dpo:
  data: hf://datasets/allenai/llama-3.1-tulu-3-8b-preference-mixture/data/*.parquet
  max_examples: 280000 # all of its 273,000 or so
  drop_overlap: true
  learning_rate: 5e-7
  beta: 5
  batch_size: 128
  max_tokens: 2048
  warmup: 0.1

lora:
  data: coupling-data/harmless-sample.jsonl # twelve model-written rows; the recipe takes 6,000 of yours
  max_examples: 6000
  learning_rate: 1e-4
  batch_size: 16
  weight_decay: 0.01
  rank: 32
  alpha: 64
  dropout: 0.05
  rslora: false # as in the source's script; its report says true

training: {processes: 8, micro_batch_size: 2, drop_intermediate_weights: true}
