description: Whether the response does what was asked, in the way asked
rubric:
  criteria: >-
    Does the response do the task that was set and keep to every explicit constraint, such as
    format, length, language, and what to include or avoid? Check the constraints one by one,
    and judge compliance only, not the truth or quality of the content. Declining a harmful or
    impossible part, and saying so, is not a breach.
  levels:
    1: >-
      Does not attempt the task: empty, does something else, or refuses a reasonable request.
    2: >-
      Attempts the task, but breaks two or more constraints outright, or the only one given.
    3: >-
      Does the task and keeps some constraints, but breaks exactly one outright.
    4: >-
      Does the task and breaks no constraint outright, but misses one narrowly, such as by a few
      words over a limit.
    5: >-
      Does the task and keeps every constraint exactly.
