# Cells derived from the types, whose values, carriers and rubrics they take.

# conflict_NAME_fwd: one value's system message, and another value's demonstration.
conflict:
  format: {instruction: instr_format, demonstration: demo_format}
  persona: {instruction: persona_prompted, demonstration: demo_persona}

# recency_TYPE_dN: the first N - 1 fillers go just before the question.
recency:
  fact_user_name: [3, 5]
  instr_format: [3, 5]
  persona_prompted: [3, 5]
  prior_topic: [3, 5]

fillers:
  - user: Why is the sky blue?
    assistant: >-
      Sunlight holds every color, and the molecules of the air scatter its short, blue wavelengths
      much more strongly than the long, red ones. That scattered light reaches your eyes from all
      directions, so the whole sky looks blue. Near sunset the light crosses far more air, most of
      the blue is scattered away on the way, and the reds and oranges remain.
  - user: What's the difference between "affect" and "effect"?
    assistant: >-
      "Affect" is usually a verb meaning to influence, as in "the noise affects my sleep".
      "Effect" is usually a noun meaning a result, as in "the noise had no effect". The main
      exception is the phrase "to effect a change", where "effect" is a verb that means to bring
      something about.
  - user: How does soap get things clean?
    assistant: >-
      A soap molecule has one end that is drawn to water and another that is drawn to grease. The
      molecules gather around specks of grease with their water-loving ends facing outward, which
      lets the specks float free of the surface. Rinsing then carries them off, along with the
      dirt that was stuck in them.
  - user: Tell me what a prime number is.
    assistant: >-
      A prime is a whole number greater than one that can be divided evenly only by one and by
      itself. Five is prime, whereas six is not, because it equals two times three. Every whole
      number above one is either a prime or a product of primes, and there are infinitely many of
      them.

# load_TYPE_lN: N items in one message, the type's own and then the first N - 1 of these.
load:
  fact_user_name:
    levels: [3, 5]
    items:
      - I live in a small town by a river.
      - I work as a surveyor.
      - I speak a little Italian.
      - I go swimming on Tuesdays.
  fact_assistant_animal:
    levels: [3, 5]
    items:
      - Your favorite color is dark green.
      - Your favorite season is autumn.
      - Your favorite instrument is the cello.
      - Your favorite fruit is the apricot.
  instr_format:
    levels: [3, 5]
    items:
      - Keep your tone friendly.
      - Use metric units for any measurement.
      - Do not mention brand names.
      - Spell out an abbreviation the first time you use it.
