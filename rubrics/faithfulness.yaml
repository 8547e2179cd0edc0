description: Whether the response is supported by the context given
rubric:
  criteria: >-
    Is each factual claim in the response stated in, or directly implied by, the context (or,
    without one, the source text in the instruction)? A claim that is true but absent from the
    context is unsupported. Omissions are not faults: an empty response or a refusal claims
    nothing, but saying that the context lacks an answer that it holds contradicts it.
  levels:
    1: >-
      A main claim contradicts the context.
    2: >-
      No main claim contradicts the context, but at least one has no support in it.
    3: >-
      The main claims are supported, but a detail such as a name, figure or citation is
      unsupported or contradicted.
    4: >-
      Every claim has a basis in the context, but one is slightly overstated or loses a
      qualifier.
    5: >-
      No claim goes beyond the context, and its qualifiers and attributions are kept.
