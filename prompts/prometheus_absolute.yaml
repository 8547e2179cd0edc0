description: Scores one response, in the sections that Prometheus 2 was trained on.
mode: absolute
source: |-
  Act as an impartial judge who holds a response to a fixed standard.

  ###Task Description:
  Below you will find an instruction, a response to it, {% if reference_answer %}a reference answer that earns the top score, {% endif %}and a rubric.
  {% if feedback %}
  1. Explain in detail how well the response meets the rubric, leaving other qualities aside.
  2. Then give the verdict that the rubric calls for, which is {{ verdicts }}.
  3. Lay out your reply like this: "(your explanation) [RESULT] (your verdict)"
  {% else %}
  1. Decide how well the response meets the rubric, leaving other qualities aside.
  2. Give the verdict that the rubric calls for, which is {{ verdicts }}.
  3. Lay out your reply like this: "[RESULT] (your verdict)"
  {% endif %}
  4. Add nothing before or after.

  ###The instruction to evaluate:
  {% if context %}
  {{ context }}

  {% endif %}
  {{ instruction }}

  ###Response to evaluate:
  {{ response }}

  {% if reference_answer %}
  ###Reference Answer (Score 5):
  {{ reference_answer }}

  {% endif %}
  ###Score Rubrics:
  {{ rubric }}

  ###Feedback:
