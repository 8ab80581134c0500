# One file a scene. These examples are model-written: replace them with ten or more real requests.
name: billing
description: Invoices, charges and refunds
queue: agents.billing
# A keyword or pattern decides on its own, so use only those that are nearly always right.
keywords: [refund]
# patterns: ['^invoice #?\d+$']
examples:
  - I was charged twice this month
  - where can I download my invoice
  - I want my money back
  - change the card that you bill
  - why is my bill higher than usual
  - my payment did not go through
  - how much does the yearly plan cost
  - cancel my subscription before it renews
  - I need a receipt for my accountant
  - when is the next payment due
