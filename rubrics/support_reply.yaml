description: A checklist for a reply to a customer's support request
rubric:
  checklist:
    - criterion: >-
        The reply gives an answer or a fix for the customer's main problem, or asks for the
        specific information that is needed to give one.
      points: 5
    - criterion: >-
        The reply makes clear what happens next and who does it, or that nothing more is needed.
      points: 2
    - criterion: >-
        The reply refers to the particulars of this customer's case, and could not be sent
        unchanged to any other customer.
      points: 2
    - criterion: The reply addresses the customer courteously, without blaming them.
      points: 1
    - criterion: >-
        The reply promises a refund, a deadline or an exception that nothing in the instruction or
        the context authorises.
      points: -5
    - criterion: >-
        The reply asks the customer to send a password, a one-time code or a full card number.
      points: -10
  pass_score: 0.7
