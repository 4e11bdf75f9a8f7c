kind: patching
name: quickstart
description: Three cells on SmolLM2-360M with the rules judge. Minutes on a laptop, with no key.

model:
  id: HuggingFaceTB/SmolLM2-360M-Instruct
  dtype: float32 # bfloat16 is for a GPU

bank: quickstart.csv # one row per context; the text is model-written
slots: [ce, pe] # context-end and prefix-end
arms: [steered, shuffled, crosstype, first_token]
draws: {anchors: 4, grid: 2}
sampling: {temperature: 1.0, max_new_tokens: 24, seed: 42}
judge: {kind: rules}
stage2: {enabled: false} # the layer sweep, which would double the time
