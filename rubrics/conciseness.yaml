description: Whether the response says what it has to without waste
rubric:
  criteria: >-
    How much of the response could be deleted without losing anything that the request calls
    for? Count repetition, restating the question, filler, needless caveats and digressions as
    waste; needed or requested detail is not waste, however long. Being short earns nothing when
    there is no answer.
  levels:
    1: >-
      Almost all of it is waste, or there is no answer: it is empty or refuses a reasonable
      request.
    2: >-
      Half or more is waste, though a substantial part answers the request.
    3: >-
      Less than half is waste, but whole passages or several sentences could go.
    4: >-
      Only a few phrases, or a sentence or two that make up a small part of it, could go.
    5: >-
      Nothing could go without losing something that the request calls for.
