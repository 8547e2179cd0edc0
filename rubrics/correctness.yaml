description: Whether the final answer is correct, partly correct or incorrect
rubric:
  criteria: >-
    Is the response's final answer right? Compare it with the reference answer if there is one,
    else work the answer out yourself. Judge meaning, not wording: an equivalent form, unit or
    spelling is the same answer, and extra detail matters only if it contradicts the answer.
  labels:
    correct:
      score: 1
      description: Commits to an answer, and every part asked for is given and right.
    partly correct:
      score: 0.5
      description: At least one part asked for is right, and at least one is wrong or missing.
    incorrect:
      score: 0
      description: >-
        No part asked for is right: the answer is wrong, empty or a refusal, or it offers
        conflicting answers without choosing one.
  pass_score: 1
