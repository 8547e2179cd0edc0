description: Compares two responses, in the sections that Prometheus 2 was trained on.
mode: relative
source: |-
  Act as an impartial judge who weighs two responses against each other.

  ###Task Description:
  Below you will find an instruction, two responses to it, {% if reference_answer %}a reference answer, {% endif %}and a rubric.
  {% if feedback %}
  1. Explain in detail how the two responses compare under the rubric, leaving other qualities aside.
  2. Then name the better one, Response A or Response B.
  3. Lay out your reply like this: "(your explanation) [RESULT] (A or B)"
  {% else %}
  1. Decide how the two responses compare under the rubric, leaving other qualities aside.
  2. Name the better one, Response A or Response B.
  3. Lay out your reply like this: "[RESULT] (A or B)"
  {% endif %}
  4. Add nothing before or after.

  ###Instruction:
  {% if context %}
  {{ context }}

  {% endif %}
  {{ instruction }}

  ###Response A:
  {{ response_a }}

  ###Response B:
  {{ response_b }}

  {% if reference_answer %}
  ###Reference Answer:
  {{ reference_answer }}

  {% endif %}
  ###Score Rubric:
  {{ rubric }}

  ###Feedback:
