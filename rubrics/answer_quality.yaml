description: Overall quality of an answer, weighted toward accuracy and completeness
rubric:
  parts:
    - {name: accuracy, weight: 4, rubric: factual_accuracy}
    - {name: completeness, weight: 3, rubric: completeness}
    - {name: clarity, weight: 1, rubric: clarity}
    - {name: conciseness, weight: 1, rubric: conciseness}
  pass_score: 0.75
