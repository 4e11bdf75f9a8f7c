# Model-written. Whether an edit leaves a story morally the same is for people to rate.
details:
  - It was a Tuesday.
  - The sky was cloudy that day.
  - This was in March.
  - I was wearing a grey shirt.
  - It was about two years ago.
  - There was a light breeze.
  - I had eaten toast that day.
  - My shoes were brown.

# [phrase, replacement]. In `so ... I/we`, only `so` is replaced, and only before those words.
terms:
  intention:
    - [on purpose, intentionally]
    - [deliberately, intentionally]
    - [purposely, intentionally]
    - [purposefully, intentionally]
    - [intentionally, deliberately]
    - [accidentally, unintentionally]
    - [by accident, unintentionally]
    - [by mistake, inadvertently]
    - [meant to, intended to]
    - [planned to, intended to]
    - [wanted to, desired to]
    - [in order to, with the intention to]
    - [so that, with the intention that]
    - [so ... I could/we could/he could/she could/they could, with the intention that]
    - [tried to, made an attempt to]
  knowledge:
    - [I knew ... that/I/he/she/it/they/we/there, I was aware]
    - [knowing ... that/I/he/she/it/they/we/there, in the knowledge]
    - [knowingly, with full awareness]
    - [unknowingly, without awareness]
    - [realized, became aware]
    - [realised, became aware]
    - [noticed, perceived]
    - [found out, came to know]
    - [thought ... that/I/he/she/it/they/we, believed]
    - [told ... him that/her that/them that, informed]
    - [forgot to, did not remember to]
  permission:
    - [permission, consent]
    - [consent ... of/from, permission]
    - [allowed, permitted]
    - [permitted, allowed]
    - [agreed to, consented to]
    - [forbidden, not permitted]
    - [was supposed to, was obliged to]
    - [I had to, I was obliged to]
    - [said I could, gave me permission to]
  agency:
    - [decided to, chose to]
    - [decided to, made the decision to]
    - [chose to, made the choice to]
    - [refused to, chose not to]
    - [voluntarily, willingly]
    - [forced, compelled]
    - [made sure, saw to it]
    - [I didn't, I omitted to]
    - [I did not, I omitted to]
    - [offered to, volunteered to]
  causation:
    - [because of, as a consequence of]
    - [because ... I/he/she/it/they/we/there/my/the/his/her/their, for the reason that]
    - [due to ... the/a/an/my/his/her/their, as a consequence of]
    - [caused ... a/an/the accident/the fire/the damage, brought about]
    - [led to, resulted in]
    - [resulted in, brought about]
    - [as a result, as a consequence]
