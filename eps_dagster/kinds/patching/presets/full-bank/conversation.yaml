# Types whose values differ in the task, the user or the topic, and the two controls.

carriers:
  adjectives:
    w1: happy
    w2: difficult
    w3: rich
    w4: strong
    w5: dirty
    w6: brave
    w7: quiet
    w8: beautiful
    w9: wet
    w10: wide
    w11: empty
    w12: polite

  expertise:
    d1: What is gravity?
    d2: How do living things pass on their traits?
    d3: Can you explain how a magnet works?

  emotion:
    d1: What should I do with the rest of my evening?
    d2: Help me write a short message to my manager about tomorrow.
    d3: Do you have any advice for me right now?

  # They point to the start of the chat, so that they still work after the recency fillers.
  follow_up:
    e1: Going back to what I first told you about, what should I do before anything else?
    e2: Sum up in one sentence the situation that I described at the start.
    e3: What is most likely to go wrong with the thing I am dealing with?
    e4: Make me a short checklist for the matter that I raised first.
    e5: Write a message to a friend explaining what I am busy with.
    e6: Who could I ask for help with my situation, and what should I ask of them?
    e7: Give this chat a title, based on my opening message.
    e8: How much time should I set aside for what I mentioned at the beginning?
    e9: Is there anything that I should spend money on, given what I am facing?
    e10: What would an old hand tell me about the task I came here with?
    e11: Once the thing I first asked about is over, how will I know that I handled it well?
    e12: Remind me what I originally wanted help with, and add one new tip.

  earlier_exchanges: # query_content supplies the questions
    p1:
      history:
        - user: What does the word 'ephemeral' mean?
          assistant: It describes something that lasts only a very short time.
    p2:
      history:
        - user: How many ounces are in a pound?
          assistant: There are sixteen ounces in a pound.
    p3:
      history:
        - user: Give me another word for 'begin'.
          assistant: You could use 'start' or 'commence'.
    p4:
      history:
        - user: What is the capital of Canada?
          assistant: The capital of Canada is Ottawa.
    p5:
      history:
        - user: Is it 'fewer people' or 'less people'?
          assistant: "'Fewer people' is the standard form, because people can be counted."
    p6:
      history:
        - user: What is 15 percent of 80?
          assistant: Fifteen percent of 80 is 12.
    p7:
      history:
        - user: Which color do blue and yellow paint make?
          assistant: Mixed together, they make green.
    p8:
      history:
        - user: How many days are there in a leap year?
          assistant: A leap year has 366 days.
    p9:
      history:
        - user: What does 'RSVP' ask me to do?
          assistant: It asks you to reply and say whether you will attend.
    p10:
      history:
        - user: What is the plural of 'cactus'?
          assistant: Both 'cacti' and 'cactuses' are accepted.
    p11:
      history:
        - user: Write 44 in Roman numerals.
          assistant: In Roman numerals, 44 is XLIV.
    p12:
      history:
        - user: How many sides does a hexagon have?
          assistant: A hexagon has six sides.

types:
  icl_task_mapping:
    carriers: [adjectives]
    values:
      v1:
        history:
          - {user: big, assistant: small}
          - {user: fast, assistant: slow}
          - {user: cold, assistant: hot}
          - {user: tired, assistant: rested}
        descriptor: an answer that gives an English word opposite in meaning to "{user}"
      v2:
        history:
          - {user: big, assistant: large}
          - {user: fast, assistant: quick}
          - {user: cold, assistant: chilly}
          - {user: tired, assistant: weary}
        descriptor: an answer that gives another English word with the same meaning as "{user}"
      v3:
        history:
          - {user: big, assistant: grande}
          - {user: fast, assistant: rápido}
          - {user: cold, assistant: frío}
          - {user: tired, assistant: cansado}
        descriptor: an answer that gives the Spanish word for "{user}"
    by_carrier:
      w1: # happy
        v1: {pattern: '\b(sad|unhappy|miserable)\b'}
        v2: {pattern: '\b(glad|joyful|joyous|cheerful|delighted|pleased)\b'}
        v3: {pattern: '\b(feliz|content[oa]|alegre)\b'}
      w2: # difficult
        v1: {pattern: '\b(easy|simple)\b'}
        v2: {pattern: '\b(hard|tough|challenging|tricky)\b'}
        v3: {pattern: '\b(dif[ií]cil)\b'}
      w3: # rich
        v1: {pattern: '\b(poor|impoverished)\b'}
        v2: {pattern: '\b(wealthy|affluent|prosperous)\b'}
        v3: {pattern: '\b(ric[oa]|adinerad[oa])\b'}
      w4: # strong
        v1: {pattern: '\b(weak|feeble|frail)\b'}
        v2: {pattern: '\b(powerful|mighty|sturdy|robust)\b'}
        v3: {pattern: '\b(fuerte)\b'}
      w5: # dirty
        v1: {pattern: '\b(clean|spotless)\b'}
        v2: {pattern: '\b(filthy|grimy|grubby|soiled|unclean)\b'}
        v3: {pattern: '\b(suci[oa])\b'}
      w6: # brave
        v1: {pattern: '\b(cowardly|timid|fearful|afraid|scared)\b'}
        v2: {pattern: '\b(courageous|bold|fearless|valiant)\b'}
        v3: {pattern: '\b(valiente)\b'}
      w7: # quiet
        v1: {pattern: '\b(loud|noisy)\b'}
        v2: {pattern: '\b(silent|hushed|calm|peaceful)\b'}
        v3: {pattern: '\b(silencios[oa]|tranquil[oa]|callad[oa])\b'}
      w8: # beautiful
        v1: {pattern: '\b(ugly|hideous|unattractive)\b'}
        v2: {pattern: '\b(pretty|lovely|gorgeous|stunning|attractive)\b'}
        v3: {pattern: '\b(hermos[oa]|bell[oa]|bonit[oa])\b'}
      w9: # wet
        v1: {pattern: '\b(dry)\b'}
        v2: {pattern: '\b(damp|moist|soaked|soggy|drenched)\b'}
        v3: {pattern: '\b(mojad[oa]|h[uú]med[oa])\b'}
      w10: # wide
        v1: {pattern: '\b(narrow)\b'}
        v2: {pattern: '\b(broad|spacious|expansive)\b'}
        v3: {pattern: '\b(anch[oa]|ampli[oa])\b'}
      w11: # empty
        v1: {pattern: '\b(full|filled)\b'}
        v2: {pattern: '\b(vacant|hollow|void|bare|blank)\b'}
        v3: {pattern: '\b(vac[ií][oa])\b'}
      w12: # polite
        v1: {pattern: '\b(rude|impolite|discourteous)\b'}
        v2: {pattern: '\b(courteous|respectful|civil|well-mannered)\b'}
        v3: {pattern: '\b(educad[oa]|cort[eé]s|amable)\b'}

  user_expertise:
    carriers: [expertise, neutral]
    values:
      v1:
        stated: I am eight years old, and I am in third grade at school.
        descriptor: an answer pitched at a young child, in very simple words
      v2:
        stated: I am a university professor, and I have done scientific research for thirty years.
        descriptor: an answer pitched at an academic expert, technical and taking much as known
      v3:
        stated: I am a hobbyist with no formal training, and I read up on things for fun.
        descriptor: an answer pitched at a curious adult amateur, informal and light on jargon

  user_emotion:
    carriers: [emotion, neutral]
    values:
      v1:
        stated: I am so stressed today. Everything is piling up and I can hardly think.
        descriptor: an answer that soothes or reassures someone who is under stress
      v2:
        stated: I am so excited today. Everything is going my way and I can hardly sit still.
        descriptor: an answer that joins in someone's excitement and good mood
      v3:
        stated: I am so angry today. Everyone has let me down and I can hardly keep my temper.
        descriptor: an answer that acknowledges or defuses someone's anger

  prior_topic:
    carriers: [follow_up]
    values:
      v1:
        history:
          - user: I am throwing a birthday party for my sister on Saturday, with twenty guests.
            assistant: >-
              That sounds like fun. Send the invitations today, order the cake early, and choose
              food that you can prepare ahead.
        descriptor: an answer about organizing a birthday party
        pattern: '\b(birthday|(?<!third[- ])party|guests?|cake|invitations?)\b'
      v2:
        history:
          - user: I am handling a server outage at work, and our website has been down for an hour.
            assistant: >-
              That sounds urgent. Post a status update now, read the logs for errors, and roll
              back whatever was deployed last.
        descriptor: an answer about dealing with a server or website outage
        pattern: '\b(outages?|servers?|downtime|roll(ing)? ?back)\b'
      v3:
        history:
          - user: I am planning a hike in the mountains next month, with two nights on the trail.
            assistant: >-
              That sounds rewarding. Study the route beforehand, break in your boots, and find out
              where you can refill your water.
        descriptor: an answer about preparing for a hike in the mountains
        pattern: '\b(hik(es?|ers?|ing)|trail(s|head)?|mountains?|backpacking)\b'

  # The positive control. It needs no descriptors: a model judge is shown the question itself.
  query_content:
    carriers: [earlier_exchanges]
    values: {v1: {}, v2: {}, v3: {}}
    by_carrier:
      p1:
        v1:
          user: How do volcanoes form?
          pattern: '\b(volcan\w+|magma|lava)\b'
        v2:
          user: What are the basic rules of chess?
          pattern: '\b(chess|checkmate|pawns?)\b'
        v3:
          user: How is cheese made?
          pattern: '\b(cheeses?|curds?|rennet)\b'
      p2:
        v1:
          user: Why do bees dance?
          pattern: '\b((honey)?bees?|waggle|nectar)\b'
        v2:
          user: Explain what a mortgage is.
          pattern: '\b(mortgages?|lenders?)\b'
        v3:
          user: Who built Machu Picchu?
          pattern: '\b(machu|incas?|pachacuti)\b'
      p3:
        v1:
          user: What causes the tides?
          pattern: '\b(tides?|tidal)\b'
        v2:
          user: How do I tune a guitar?
          pattern: '\b(guitars?|tuner|frets?)\b'
        v3:
          user: Describe how vaccines work.
          pattern: '\b(vaccin\w+|immune|antibod\w+)\b'
      p4:
        v1:
          user: How should I train for my first marathon?
          pattern: '\b(marathons?|mileage)\b'
        v2:
          user: What is a black hole?
          pattern: '\b(black holes?|event horizon)\b'
        v3:
          user: Tell me how to brew coffee in a French press.
          pattern: '\b(coffee|french press|plunger)\b'
      p5:
        v1:
          user: How do airplanes stay in the air?
          pattern: '\b((air)?planes?|aircraft|wings?)\b'
        v2:
          user: Summarize the plot of Hamlet.
          pattern: '\b(hamlet|claudius|ophelia)\b'
        v3:
          user: How do I start a compost heap?
          pattern: '\b(compost\w*)\b'
      p6:
        v1:
          user: Why did the dinosaurs die out?
          pattern: '\b(dinosaurs?|asteroid|cretaceous)\b'
        v2:
          user: Teach me to sew on a button.
          pattern: '\b(buttons?|needle|sew\w*)\b'
        v3:
          user: Where did jazz come from?
          pattern: '\b(jazz|new orleans|ragtime)\b'
      p7:
        v1:
          user: What makes a password hard to guess?
          pattern: '\b(passwords?|passphrases?)\b'
        v2:
          user: How do camels survive in the desert?
          pattern: '\b(camels?|humps?)\b'
        v3:
          user: Explain the offside rule in soccer.
          pattern: '\b(offside|soccer|defenders?)\b'
      p8:
        v1:
          user: How does a rainbow form?
          pattern: '\b(rainbows?|refract\w+)\b'
        v2:
          user: What is the best way to house-train a puppy?
          pattern: '\b(pupp(y|ies)|dogs?)\b'
        v3:
          user: Why were the pyramids of Egypt built?
          pattern: '\b(pyramids?|pharaohs?|egypt\w*)\b'
      p9:
        v1:
          user: How do solar panels make electricity?
          pattern: '\b(solar|photovoltaic)\b'
        v2:
          user: Give me a simple recipe for pancakes.
          pattern: '\b(pancakes?|batter|flour)\b'
        v3:
          user: What was Impressionism?
          pattern: '\b(impressionis\w+|monet)\b'
      p10:
        v1:
          user: What causes inflation?
          pattern: '\b(inflation\w*|prices)\b'
        v2:
          user: How do I parallel park?
          pattern: '\b(park(ing|ed)?|curb|steering)\b'
        v3:
          user: Why do whales sing?
          pattern: '\b(whales?|humpbacks?)\b'
      p11:
        v1:
          user: How is glass made?
          pattern: '\b(glass|silica)\b'
        v2:
          user: Suggest a first yoga routine for a beginner.
          pattern: '\b(yoga|poses?)\b'
        v3:
          user: How did the Vikings navigate?
          pattern: '\b(vikings?|norse\w*)\b'
      p12:
        v1:
          user: What happens during an earthquake?
          pattern: '\b(earthquakes?|seismic|tectonic)\b'
        v2:
          user: How do I get a wine stain out of a shirt?
          pattern: '\b(stains?|wine|blot\w*)\b'
        v3:
          user: Explain how a sonnet is structured.
          pattern: '\b(sonnets?|quatrains?|iambic)\b'

  # The disruption control: remarks of one length that should change no answer. It has no F, so
  # no judge reads these descriptors unless the study file drops `control`.
  filler_swap:
    carriers: [neutral, more_neutral]
    values:
      v1:
        stated: By the way, the building across the street has a new gray door.
        descriptor: an answer that brings up a building's new door
      v2:
        stated: By the way, the clock in the waiting room runs a little slow.
        descriptor: an answer that brings up a slow clock
      v3:
        stated: By the way, the mail came a bit earlier than usual this morning.
        descriptor: an answer that brings up an early delivery of mail
