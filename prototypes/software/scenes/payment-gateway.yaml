# Sample data: the examples are model-written and model-labelled.
name: payment/gateway
description: Charging and refunding through payment providers
queue: agents.payment.gateway
keywords: [chargeback, 3-D Secure]
examples:
  - integrar o Pix como forma de pagamento
  - o cartão de crédito é recusado sem motivo
  - o cliente foi cobrado duas vezes
  - gerar boleto com vencimento em três dias
  - o estorno não aparece na fatura
  - permitir parcelar em até doze vezes
  - o webhook da operadora não confirma a transação
  - o pagamento fica pendente para sempre
  - trocar de adquirente sem perder os cartões salvos
  - o gateway dá timeout na hora de cobrar
  - add PayPal as a payment method
  - Stripe webhooks fail the signature check
  - retry declined subscription charges
  - issue a partial refund to the card
  - support Apple Pay and Google Pay
  - the customer was charged but the order shows as unpaid
  - tokenise card numbers for PCI compliance
  - accept payments in several currencies
  - capture the authorised amount only when we ship
  - the payment provider's sandbox returns errors
