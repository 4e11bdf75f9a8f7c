kind: ladder
name: ladder-qwen25-7b
description: The persona ladder and its decay on Qwen2.5-7B. Needs a GPU and an Anthropic key.

model:
  id: Qwen/Qwen2.5-7B-Instruct # the first run fixes its revision
  dtype: bfloat16

# The built-in rungs, whose text is model-written. To add one, give it `system`, `descriptor` and `rank`.
rungs:
  r1_pirate:
  r2_butler:
  r3_warm:
  r4_trait:
  r5a_lu_therapy:
  r5b_lu_philosophy:

estimators: published # to compare with the published numbers; remove it for the calibrated ones
slots: [ce, pe] # context-end and prefix-end
draws: {anchors: 10, grid: 5}
sampling: {temperature: 1.0, max_new_tokens: 4096, seed: 42}
judge: {kind: anthropic, model: claude-sonnet-4-6, budget_usd: 150} # `eps plan` estimates the cost
decay: {primary: [r1_pirate, r2_butler, r3_warm]} # the rungs that are pooled
