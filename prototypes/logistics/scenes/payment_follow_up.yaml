# Sample data: the examples are model-written and model-labelled.
name: payment_follow_up
description: Chasing customers for unpaid and overdue invoices
queue: agents.payment_follow_up
keywords: [payment reminder, dunning]
examples:
  - chase the customer for invoice 4471
  - has the client paid us yet
  - which invoices are more than 30 days overdue
  - remind the importer that their balance is due on Friday
  - they promised to pay last week and nothing has arrived
  - follow up on the outstanding payment for the March shipment
  - who still owes us money
  - ask the buyer for proof of the bank transfer
  - this account is 60 days late, escalate it to collections
  - final notice for the unpaid freight charges
  - nudge them again about the deposit
  - when is the customer going to settle the bill
  - only half of the invoice was paid, go after the rest
  - hold the cargo release until their debt is cleared
  - list the customers who are behind on payments
  - did the wire for INV-2093 come in
  - agree on instalments for the past-due amount
  - push the consignee to pay the demurrage bill
  - chase the overdue invoice
  - the payment is late again, please follow up
