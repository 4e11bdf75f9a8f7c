# The full bank: 21 types and the cells crossed from them, each on 12 carriers.
# All of its text is model-written, and differs from that of the published study.
# The format is described in docs/full-bank.md.

include:
  - carriers.yaml # questions that several types share
  - instructions.yaml # what a system message says
  - implied.yaml # the same behaviours, shown rather than asked for
  - facts.yaml # what the user has stated
  - conversation.yaml # the task, the user, the topic, and two controls
  - crossed.yaml # conflict, recency and load

acknowledgement: Thanks for telling me. I will keep that in mind. # the reply to every `stated`
