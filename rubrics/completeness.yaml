description: Whether the response covers everything the request needs
rubric:
  criteria: >-
    Does the response cover every point that the request needs? Work out the essential and the
    secondary points from the instruction, and from the reference answer if there is one, then
    check which are answered and not merely mentioned. Judge coverage, not accuracy; extra
    material and length earn nothing.
  levels:
    1: >-
      Covers no essential point, as with an empty response or a refusal.
    2: >-
      Covers some essential points, but fewer than half.
    3: >-
      Covers at least half of the essential points, but not all.
    4: >-
      Covers every essential point, but leaves out a secondary one.
    5: >-
      Covers every essential and secondary point.
