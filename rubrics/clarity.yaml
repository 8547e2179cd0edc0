description: How easily the intended reader can understand the response
rubric:
  criteria: >-
    How easily can the intended reader understand the response? Consider the order of ideas,
    ambiguous wording, and terms that this reader would not know; formatting counts only where
    it helps or hinders reading. Ignore whether the content is correct or complete, and judge a
    refusal as you would any other text.
  levels:
    1: >-
      No meaning can be recovered: empty, garbled, or in a language that the reader cannot be
      expected to know.
    2: >-
      Parts can be understood, but the main point stays uncertain even after rereading.
    3: >-
      The main point can be understood, but only by rereading, or by working past disorder or
      unexplained terms.
    4: >-
      The main point is clear on first reading, but a secondary sentence or term is awkward or
      ambiguous.
    5: >-
      Everything is clear on first reading: ideas come in a logical order, in words that suit
      the reader.
