description: Whether the conclusion follows from sound steps
rubric:
  criteria: >-
    Does the conclusion follow from sound premises by valid steps? Check each inference and
    calculation, and judge the argument rather than whether the final answer happens to be
    right. A short argument that covers every step the problem needs is as good as a long one.
  levels:
    1: >-
      No usable reasoning: empty, a refusal, incoherent, or a bare conclusion to a problem that
      needs an argument.
    2: >-
      There is an argument, but its approach cannot establish the conclusion: it is circular,
      self-contradictory or built on a false premise.
    3: >-
      The approach is workable, but a step on which the conclusion depends is invalid or
      unsupported.
    4: >-
      Every step on which the conclusion depends is valid, but there is a harmless slip or a
      small gap that the reader can fill.
    5: >-
      Every step is valid, the necessary assumptions and cases are covered, and the conclusion
      follows.
