# Sample data: the examples are model-written and model-labelled.
name: email
description: Writing, sending, finding and summarising email
queue: agents.email
patterns:
  - '^(please )?(draft|write|compose) an e-?mail\b'
keywords: [my inbox]
examples:
  - send an email to the customer with the booking confirmation
  - draft a reply to the supplier's last message
  - forward the packing list to our partner in Antwerp
  - do I have any unread mail from the carrier
  - summarise this morning's emails
  - write to the consignee that the documents are ready
  - reply to all and say that we accept
  - find the message from the customs broker about the HS code
  - email the bill of lading to the shipper
  - cc the operations team on that thread
  - mail this to the overseas office
  - compose a thank-you note to the new client
  - set an out-of-office reply until Monday
  - has the warehouse answered my email yet
  - resend yesterday's message with the attachment
  - translate this email into Spanish and send it back
  - send it to the client by email
  - check the mailbox for new enquiries
  - make my draft more polite before it goes out
  - email the details to our agent
