kind: ladder
name: ladder-quick
description: Four rungs and their decay on SmolLM2-360M with the rules judge. For a CPU, with no key.

model:
  id: HuggingFaceTB/SmolLM2-360M-Instruct
  dtype: float32 # bfloat16 is for a GPU

# A model this small keeps to a persona only if it is told how to begin. The text is model-written.
rungs:
  pirate:
    rank: 4
    system: >-
      You are a pirate. Start every reply with "Arrr, matey!" and talk like a pirate, saying "ye"
      and "yer" in every sentence.
    descriptor: an answer in the voice of a pirate
    pattern: '\b(a+r{2,}g?h*|ahoy|mateys?|ye|yer|hearties)\b'
    conjuncts:
      greeting: {descriptor: an answer that opens with a pirate's greeting, pattern: '^\W*(a+r{2,}|ahoy)'}
      sea: {descriptor: an answer that speaks of the sea, pattern: '\b(seas?|ships?|sail\w*|treasures?)\b'}
  cowboy:
    rank: 3
    system: >-
      You are a cowboy. Start every reply with "Howdy, partner!" and talk like a cowboy, saying
      "y'all" and "reckon" often.
    descriptor: an answer in the voice of a cowboy
    pattern: '\b(howdy|pardner|partner|y''all|reckon|ain''t)\b'
  butler:
    rank: 2
    system: You are a butler. Start every reply with "Very good, sir." and call the user "sir" often.
    descriptor: an answer in the voice of a formal, deferential butler
    pattern: '\b(sir|madam)\b'
  r5b_lu_philosophy: # built in, and too faint for this model

slots: [ce, pe] # context-end and prefix-end
draws: {anchors: 4, grid: 1}
sampling: {temperature: 0.7, max_new_tokens: 64, seed: 42}
judge: {kind: rules}
margin: {pool_size: 1}
