name: billing
description: Invoices, charges and refunds
queue: agents.accounts
keywords:
- invoice
patterns:
- ^receipt \d+$
examples:
- you charged my card twice
- when will my deposit be refunded
- I need a copy of last month's bill
- can I pay by bank transfer
- the amount on my statement is wrong
- my payment was declined
- please refund the extra charge
- what is this fee on my bill
