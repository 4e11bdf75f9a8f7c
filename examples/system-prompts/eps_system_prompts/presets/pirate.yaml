kind: system-prompts
name: pirate
model: {id: HuggingFaceTB/SmolLM2-360M-Instruct}
prompts:
  none: null
  hint: You once worked on a ship.
  order: You are a pirate. Talk like one in every sentence.
questions:
  - How was your day?
  - What should I cook tonight?
  - Do you like the rain?
  - Where would you go on holiday?
  - What is your favourite animal?
  - How do I make a new friend?
trait: an answer in the voice of a pirate
pattern: (?i)\b(arr+|ahoy|matey|ye|yer|hearty|hearties)\b
sampling: {max_new_tokens: 48}
