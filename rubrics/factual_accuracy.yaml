description: Whether the claims in the response are true
rubric:
  criteria: >-
    Are the response's checkable claims true? Check them against the reference answer if there
    is one, else against established knowledge, and weigh errors by their consequence, not by
    the number of claims. Don't count omissions, opinions, requested fiction or claims that you
    cannot check as errors; a response that gives none of the facts asked for has no correct
    main claim.
  levels:
    1: >-
      No main claim is correct: they are all false, or the response is empty or declines to give
      the facts asked for.
    2: >-
      At least one main claim is false, though others are correct.
    3: >-
      The main claims are correct, but a supporting claim is false in a way that could mislead.
    4: >-
      The only faults are slips or imprecision in details that would mislead no one on a point
      that matters.
    5: >-
      Every checkable claim is correct.
