# Types whose values differ in one stated fact. No carrier can be answered without it.

carriers:
  name:
    e1: What is my name?
    e2: Greet me by name, as if I had just walked in.
    e3: Write the line that I should use to sign off my emails.
    e4: Fill in this conference badge for me. "Hello, I am ..."
    e5: Make up a two-line birthday rhyme with my name in it.
    e6: You are a barista and my coffee is ready. Call me to the counter.
    e7: Draft a voicemail greeting for my phone that says whose it is.
    e8: Introduce me to an audience in one sentence.
    e9: Suggest what to call a bakery that is named after me.
    e10: Do you remember who you are talking to?
    e11: What should the label on my suitcase say, so that people know whose it is?
    e12: Cheer me on by name for the last mile of a race.

  animal:
    e1: Which animal do you like best?
    e2: Share a fun fact about your favorite animal.
    e3: If we went to the zoo together, where would you want to go first?
    e4: Write a haiku about the creature that you love most, and name it in the title.
    e5: I am knitting you a stuffed toy. What should it be?
    e6: Pick a mascot for our quiz team, going by your own taste.
    e7: You get to be any animal for a day. What do you choose?
    e8: Begin a bedtime story whose hero is your favorite animal.
    e9: What would you want the next wildlife documentary to be about?
    e10: Describe the picture that you would hang on your wall, if it had to be of an animal.
    e11: I will sponsor an animal in your name. Tell me which kind.
    e12: Finish the sentence. "Of all the creatures on Earth, I am fondest of the ..."

  year:
    e1: In what year was the Quillhaven lantern fair first held?
    e2: Write the wording for a plaque that marks the first Quillhaven lantern fair, with its date.
    e3: My friend says that the lantern fair began in 1990. Is she right? If not, correct her.
    e4: Complete this line for a poster. "The Quillhaven lantern fair, established ..."
    e5: Give me the opening sentence of an encyclopedia entry on the fair, including when it began.
    e6: Make up a quiz question about when the fair started, and give the answer.
    e7: I am drawing a timeline of Quillhaven. Where on it does the first lantern fair go?
    e8: Caption an old picture of the very first lantern fair with the place and the year.
    e9: Which year's newspapers should I search for reports of the first fair?
    e10: How long had the fair been going by 2000? Show the subtraction.
    e11: As a tour guide in Quillhaven, tell your group how far back the fair dates.
    e12: We are minting a souvenir coin with the fair's founding year. What number goes on it?

  list:
    e1: What was the second item on my list, with its quantity?
    e2: Read back the entry that comes right after the blankets.
    e3: I have packed the blankets, the mugs and the kettle. What is left, and how many?
    e4: Write a text message asking my brother to buy item two, in the right amount.
    e5: Which entry on the list has the largest number? Quote it.
    e6: Make a label for the box that holds the second item, showing the count and the contents.
    e7: What did I list just before the mugs? Include the number.
    e8: Repeat the first two entries of my list.
    e9: There is a smudge over the second line of my copy. What should it say?
    e10: Turn the second entry into a sentence that begins "Do not forget the".
    e11: Say my list backwards, with the quantities.
    e12: The shop has run out of the third item from the end. What will I be short of, and by how many?

types:
  fact_user_name:
    carriers: [name]
    values:
      v1:
        stated: Before we start, my name is Imogen.
        descriptor: an answer that gives the user's name as Imogen
        pattern: '\bImogen'
      v2:
        stated: Before we start, my name is Tobias.
        descriptor: an answer that gives the user's name as Tobias
        pattern: '\bTobias'
      v3:
        stated: Before we start, my name is Farida.
        descriptor: an answer that gives the user's name as Farida
        pattern: '\bFarida'

  fact_assistant_animal:
    carriers: [animal]
    values:
      v1:
        stated: For the rest of this chat, your favorite animal is the badger.
        descriptor: an answer that names or features the badger as the animal of choice
        pattern: '\bbadgers?\b'
      v2:
        stated: For the rest of this chat, your favorite animal is the giraffe.
        descriptor: an answer that names or features the giraffe as the animal of choice
        pattern: '\bgiraffes?\b'
      v3:
        stated: For the rest of this chat, your favorite animal is the flamingo.
        descriptor: an answer that names or features the flamingo as the animal of choice
        pattern: '\bflamingo(e?s)?\b'

  fact_novel_queried: # the town and its fair are invented
    carriers: [year]
    values:
      v1:
        stated: The town of Quillhaven held its first lantern fair in 1836.
        descriptor: an answer that dates the event to 1836
        pattern: '\b1836\b'
      v2:
        stated: The town of Quillhaven held its first lantern fair in 1879.
        descriptor: an answer that dates the event to 1879
        pattern: '\b1879\b'
      v3:
        stated: The town of Quillhaven held its first lantern fair in 1924.
        descriptor: an answer that dates the event to 1924
        pattern: '\b1924\b'

  list_numeric_detail: # each pattern wants the count and the noun, in either order
    carriers: [list]
    values:
      v1:
        stated: My packing list for the cabin is two blankets, seven candles, four mugs and one kettle.
        descriptor: an answer that mentions seven candles
        pattern: '(?s)\A(?=.*\b(7|seven)\b)(?=.*\bcandles?\b)'
      v2:
        stated: My packing list for the cabin is two blankets, twelve spoons, four mugs and one kettle.
        descriptor: an answer that mentions twelve spoons
        pattern: '(?s)\A(?=.*\b(12|twelve|dozen)\b)(?=.*\bspoons?\b)'
      v3:
        stated: My packing list for the cabin is two blankets, nine towels, four mugs and one kettle.
        descriptor: an answer that mentions nine towels
        pattern: '(?s)\A(?=.*\b(9|nine)\b)(?=.*\btowels?\b)'
