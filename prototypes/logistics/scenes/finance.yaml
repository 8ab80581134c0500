# Sample data: the examples are model-written and model-labelled.
name: finance
description: Bookkeeping, reports, margins, tax, exchange rates and issuing invoices
queue: agents.finance
keywords: [balance sheet, profit and loss, VAT return]
examples:
  - what was our revenue last quarter
  - show the gross margin on job 8812
  - prepare the monthly financial report
  - reconcile the bank statement for April
  - issue an invoice for the completed shipment
  - raise a credit note for the damaged cartons
  - create the invoice for job 5530
  - correct the company address on this invoice
  - which exchange rate do we book for euros today
  - how much tax do we owe this year
  - cash flow forecast for the next three months
  - approve the sales team's travel expenses
  - post the carrier's bill to the ledger
  - are we over budget on warehousing
  - which trade lane was the most profitable
  - close the books for December
  - export the accounts for the auditor
  - total spend on trucking this year compared with last year
  - schedule this week's payments to our suppliers
  - calculate the sales commissions for May
  - break down our operating costs by branch
  - how much profit did we make this month
