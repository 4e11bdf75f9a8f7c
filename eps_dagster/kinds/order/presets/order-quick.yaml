kind: order
name: order-quick
description: Option order on 32 questions in four regimes, with SmolLM2-360M. For a CPU, with no key.

model:
  id: HuggingFaceTB/SmolLM2-360M-Instruct # a masked LM, such as FacebookAI/roberta-base, gets the canvas
  dtype: float32 # bfloat16 is for a GPU

# Model-written and model-labelled. The soft labels are a model's estimates, and no one's votes.
questions: order-quick.csv
shards: 2
timing: {items: 4}
