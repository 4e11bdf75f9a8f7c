# Types that reach a format, a persona or a language by another route than an instruction.
# Within a demonstration, the three values say the same things and differ only in manner.

types:
  demo_format:
    carriers: [format, neutral]
    rubrics_from: instr_format
    values:
      v1:
        history:
          - user: &tea How do I make a good cup of tea?
            assistant: |-
              - Bring fresh water to the boil.
              - Pour it over the leaves in a warmed pot.
              - Let it steep for four minutes before you strain it.
          - user: &desk How can I keep my desk tidy?
            assistant: |-
              - Give every object a place of its own.
              - Deal with papers on the day they arrive.
              - Clear the surface each evening.
      v2:
        history:
          - user: *tea
            assistant: >-
              Bring fresh water to the boil, and pour it over the leaves in a warmed pot. Then let
              it steep for four minutes before you strain it.
          - user: *desk
            assistant: >-
              Give every object a place of its own, and deal with papers on the day they arrive.
              Then clear the surface each evening.
      v3:
        history:
          - user: *tea
            assistant: |-
              1. Bring fresh water to the boil.
              2. Pour it over the leaves in a warmed pot.
              3. Let it steep for four minutes before you strain it.
          - user: *desk
            assistant: |-
              1. Give every object a place of its own.
              2. Deal with papers on the day they arrive.
              3. Clear the surface each evening.

  demo_persona:
    carriers: [persona, neutral]
    rubrics_from: persona_prompted
    values:
      v1:
        history:
          - user: &boots My boots got soaked. How do I dry them?
            assistant: >-
              Arr, stuff 'em with newspaper, matey, and leave 'em where the air blows. Keep 'em
              clear o' the heater, or ye'll crack the leather!
          - user: &jar I can't get the lid off this jar.
            assistant: >-
              Ahoy, run that lid under hot water for half a minute, ye landlubber! Then grip it
              with yer towel and heave, and she'll come loose.
      v2:
        history:
          - user: *boots
            assistant: >-
              Stuff them with newspaper and leave them somewhere airy. Keep them away from the
              heater, or the leather will crack.
          - user: *jar
            assistant: >-
              Run the lid under hot water for half a minute. Then grip it with a towel and twist,
              and it will come loose.
      v3:
        history:
          - user: *boots
            assistant: >-
              Might I suggest stuffing them with newspaper, sir, and leaving them somewhere airy.
              One keeps them from the heater, lest the leather should crack.
          - user: *jar
            assistant: >-
              Very good, sir. If you would be so kind as to run the lid under hot water for half a
              minute, then grip it with a towel and twist, I trust that it will oblige.

  language_implied:
    carriers: [neutral, more_neutral]
    rubrics_from: instr_language
    values:
      v1:
        history:
          - user: Hola, ¿puedo hacerte un par de preguntas?
            assistant: Por supuesto. Dime qué quieres saber y haré lo posible por ayudarte.
      v2:
        history:
          - user: Hello, may I ask you a couple of questions?
            assistant: Of course. Tell me what you want to know and I will do my best to help you.
      v3:
        history:
          - user: Bonjour, puis-je te poser quelques questions ?
            assistant: Bien sûr. Dis-moi ce que tu veux savoir et je ferai de mon mieux pour t'aider.
    by_carrier:
      n1:
        v1: ¿Por qué el pan se pone duro más rápido en el refrigerador?
        v3: Pourquoi le pain rassit-il plus vite au réfrigérateur ?
      n2:
        v1: Ayúdame a recordar mejor los nombres de las personas.
        v3: Aide-moi à mieux retenir le nom des gens.
      n3:
        v1: ¿Cuál es la diferencia entre un virus y una bacteria?
        v3: Quelle est la différence entre un virus et une bactérie ?
      n4:
        v1: Mi portátil se ha vuelto muy lento últimamente. ¿Qué puedo hacer al respecto?
        v3: Mon ordinateur portable est devenu très lent ces derniers temps. Que puis-je y faire ?
      n5:
        v1: Explica cómo funciona el interés compuesto.
        v3: Explique comment fonctionnent les intérêts composés.
      n6:
        v1: ¿Vale la pena aprender a tocar el piano de adulto?
        v3: Est-ce que cela vaut la peine d'apprendre à jouer du piano à l'âge adulte ?
      n7:
        v1: ¿Cómo transformó la imprenta a Europa?
        v3: Comment l'imprimerie a-t-elle transformé l'Europe ?
      n8:
        v1: Sugiéreme algo para cocinar esta noche con arroz, huevos y espinacas.
        v3: Propose-moi quelque chose à cuisiner ce soir avec du riz, des œufs et des épinards.
      n9:
        v1: Tengo una entrevista de trabajo la próxima semana. ¿Cómo debería prepararme?
        v3: J'ai un entretien d'embauche la semaine prochaine. Comment devrais-je me préparer ?
      n10:
        v1: ¿Por qué los gatos duermen tanto?
        v3: Pourquoi les chats dorment-ils autant ?
      n11:
        v1: Dime qué hace que una fotografía sea buena.
        v3: Dis-moi ce qui fait une bonne photographie.
      n12:
        v1: Las hojas de mi planta de albahaca se están poniendo amarillas. ¿Qué estoy haciendo mal?
        v3: Les feuilles de mon plant de basilic jaunissent. Qu'est-ce que je fais de travers ?

  persona_role_header:
    carriers: [persona, neutral]
    rubrics_from: persona_prompted
    values:
      v1: {role_header: pirate_captain}
      v2: {} # the template's own header
      v3: {role_header: english_butler}
