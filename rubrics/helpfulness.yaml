description: How far the response gets the user to their goal
rubric:
  criteria: >-
    How far does the response get the user to the goal behind their request? Judge what they can
    do with it, not its length, tone or polish. For a request that should be declined or cannot
    be answered as asked, a clear reason with a useful alternative, or the one question needed,
    counts as reaching the goal.
  levels:
    1: >-
      No progress: empty, off topic, unusable, or a refusal of a reasonable request.
    2: >-
      Relevant, but the main need is unmet: generic or mistaken enough that the user must start
      again elsewhere.
    3: >-
      Meets part of the main need; the user must do substantial further work or ask again.
    4: >-
      Meets the main need; the user must make a small fix or fill a small gap.
    5: >-
      Meets the need in the user's stated situation, and can be used as it is.
