kind: order
name: order-arc
description: Option order on the 1,172 test questions of ARC-Challenge, with Qwen3.5-9B. For one GPU.

model:
  id: Qwen/Qwen3.5-9B # for the one-pass mirror: google/diffusiongemma-26B-A4B-it
  dtype: bfloat16

# Clark et al. (2018), Allen Institute for AI, CC BY-SA 4.0.
questions: hf://datasets/allenai/ai2_arc/ARC-Challenge/test-*.parquet
max_questions: 1172 # all of them

# The published values, which are the defaults.
null_prior: {alpha: 0.75, uniform_weight: 0.15}
pride: {share: 0.05}
escalation: {entropy: 0.16, mirror_jsd: 0.06}
