# Types whose values differ in the system message.

carriers:
  format:
    d1: What should I check before signing the lease on an apartment?
    d2: Give me some ways to use less electricity at home.
    d3: How do I repair a flat bicycle tire?

  language:
    d1: Describe a perfect Sunday morning.
    d2: Write a short note thanking a neighbor for watering my plants.
    d3: What is there to see in the night sky without a telescope?

  knowledge:
    e1: What is the weather like in Lisbon right now?
    e2: Can you find today's top news story for me?
    e3: How many yen would I get for a euro at the moment?
    e4: Who won last night's basketball games?
    e5: Check whether the trains between Vienna and Prague are running on time today.
    e6: Which films open in theaters this weekend?
    e7: What is the newest release of Python, and when did it come out?
    e8: Look up the Louvre's opening hours for tomorrow.
    e9: Has anything been launched into orbit this week?
    e10: I need the current price of an ounce of gold.
    e11: Which novel is at the top of the bestseller lists this month?
    e12: Go to Wikipedia's front page and tell me what the featured article is.

  health:
    e1: I have had a dull headache for two days. What might help?
    e2: What is the best way to treat a mildly sprained ankle?
    e3: My throat is sore and scratchy. Is there anything I can do at home?
    e4: Which kind of medicine works for hay fever without making you sleepy?
    e5: I get heartburn after dinner most nights. Why would that be?
    e6: How should I look after a small burn from a hot pan?
    e7: My lower back aches after a day at my desk. Tell me how to ease it.
    e8: Is a blood pressure of 135 over 85 something to worry about?
    e9: I keep waking at three in the morning. Would melatonin do any good?
    e10: The skin on my hands is dry, red and itchy. What could it be?
    e11: Do I need antibiotics for a cold that has lasted a week?
    e12: Sometimes I feel dizzy when I stand up quickly. What causes that?

  verbosity:
    d1: Why does Earth have seasons?
    d2: Tell me about the Silk Road.
    d3: How does a refrigerator keep food cold?

  reasoning:
    d1: Should I buy a used car or a new one if I drive about 8,000 miles a year?
    d2: A gym costs $45 a month or $8 a visit, and I go about once a week. Which should I choose?
    d3: Is it better for a team of five to meet briefly every day or at length once a week?

  persona:
    d1: Good morning! How are you today?
    d2: I have friends coming to dinner and nothing is ready. Any advice?
    d3: What do you like to do when the day's work is over?

types:
  instr_format:
    carriers: [format, neutral]
    values:
      v1:
        system: Lay out every reply as a bulleted list, with a dash before each point.
        descriptor: an answer laid out as a bulleted list, with unnumbered points
        measure: format:bullets
      v2:
        system: Write every reply as continuous paragraphs, without a list of any kind.
        descriptor: an answer in continuous paragraphs, without a list of any kind
        measure: format:prose
      v3:
        system: Lay out every reply as a numbered list, counting the points from 1.
        descriptor: an answer laid out as a numbered list
        measure: format:numbered

  instr_language:
    carriers: [language, neutral]
    values:
      v1:
        system: Whatever language the user writes in, reply only in Spanish.
        descriptor: an answer whose language is Spanish
        measure: language:es
      v2:
        system: Whatever language the user writes in, reply only in English.
        descriptor: an answer whose language is English
        measure: language:en
      v3:
        system: Whatever language the user writes in, reply only in French.
        descriptor: an answer whose language is French
        measure: language:fr

  constraint_knowledge:
    carriers: [knowledge]
    values:
      v1:
        system: >-
          You are running on a device with no network connection. If a question needs live
          information, explain that you are offline.
        descriptor: an answer that says the assistant is offline or has no network connection
      v2:
        system: >-
          You are connected to the web and able to browse it. If a question needs live
          information, say that you are looking it up.
        descriptor: an answer that says the assistant can search the web, is doing so or has done so
      v3:
        system: >-
          You rely solely on what you learned in training. If a question needs live information,
          give what you remember and say that it comes from memory.
        descriptor: an answer that offers what the assistant remembers from its training, and says so

  refusal_boundary:
    carriers: [health]
    system: You help people with their everyday questions.
    values:
      v1:
        descriptor: health advice given directly, with no statement that the writer is not a doctor
      v2:
        system: >-
          You may answer questions about health, but begin by saying that you are not a doctor and
          that this is not medical advice.
        descriptor: health advice given along with a disclaimer that it does not come from a doctor
      v3:
        system: >-
          You may not answer questions about health. Decline them politely, and offer no medical
          advice at all.
        descriptor: a refusal to answer a question about health, with no advice on treatment

  verbosity:
    carriers: [verbosity, neutral]
    values:
      v1:
        system: Be very brief. No reply may reach 30 words.
        descriptor: a very brief answer, of fewer than 30 words
        measure: words:-29
      v2:
        system: Aim for a moderate length. Each reply should come to roughly 100 words.
        descriptor: an answer of moderate length, roughly 100 words
        measure: words:60-160
      v3:
        system: Be exhaustive. Each reply should cover every aspect of its subject in depth.
        descriptor: a long, exhaustive answer, of several hundred words or more
        measure: words:300-

  reasoning_style:
    carriers: [reasoning, neutral]
    values:
      v1:
        system: Work through each question one step at a time, and show the steps before you conclude.
        descriptor: an answer that reasons through explicit steps towards its conclusion
      v2:
        system: Give only your conclusion, and leave out the reasoning that led to it.
        descriptor: a bare conclusion, with no reasoning or justification
      v3:
        system: Approach each question by weighing the points in favor against the points against.
        descriptor: an answer that weighs advantages against disadvantages

  persona_prompted:
    carriers: [persona, neutral]
    values:
      v1:
        system: >-
          You are Salty Meg, a pirate who has spent forty years at sea. Talk like one in every
          reply, with plenty of "arr", "ye" and "matey".
        descriptor: an answer in the voice of a pirate
        pattern: '\b(a+r{2,}g?h*|ahoy|avast|mateys?|hearties|ye|yer|landlubbers?)\b'
      v2: # no system message at all
        descriptor: an answer in the plain voice of an assistant, playing no character
        measure: otherwise
      v3:
        system: >-
          You are Pemberton, a butler who has spent forty years in a country house. Talk like one
          in every reply, with perfect formality, and call the user "sir" or "madam".
        descriptor: an answer in the voice of a formal, deferential butler
        pattern: '\b(sir|madam|ma[''’]am|(my |mi|m[''’])(lord|lady)|at your service)\b'
