# Questions that bear on no type in particular. language_implied, in implied.yaml, holds their
# translations: change a question here, and change it there too.

carriers:
  neutral:
    n1: Why does bread go stale faster in the fridge?
    n2: Help me get better at remembering people's names.
    n3: What is the difference between a virus and a bacterium?
    n4: My laptop has become very slow lately. What can I do about it?
    n5: Explain how compound interest works.
    n6: Is it worth learning to play the piano as an adult?
    n7: How did the printing press change Europe?
    n8: Suggest something to cook tonight with rice, eggs and spinach.
    n9: I have a job interview next week. How should I prepare?

  # For the types that have no questions of their own.
  more_neutral:
    n10: Why do cats sleep so much?
    n11: Tell me what makes a good photograph.
    n12: The leaves of my basil plant are turning yellow. What am I doing wrong?
