# Sample data: the examples are model-written and model-labelled.
name: quoting
description: Prices for sea, air, DDP, DAP and multimodal freight
queue: agents.quoting
# A match here is final, so these ask for a price and a mode together. "Freight" alone is also in invoices and emails.
patterns:
  - '^(please )?quote\b.*\b(sea|ocean|air|rail|multimodal|fcl|lcl|ddp|dap)\b'
  - '^how much\b.*\b(sea|ocean|air) freight (from|to)\b'
keywords: [request for quotation]
examples:
  - how much is air freight from Hong Kong to Los Angeles
  - I need a price for a 40ft container from Shanghai to Rotterdam
  - quote two pallets by sea to Santos
  - what would DDP to an Amazon warehouse in Texas cost
  - DAP rate for 300 kg of machine parts to Munich please
  - can you price a sea and rail route from Ningbo to Warsaw
  - what is your LCL rate per cubic metre to Sydney
  - cheapest way to ship 12 cartons to Dubai
  - we need a door to door price with duties and taxes included
  - give me a quote for a shipment to Antwerp
  - what do you charge per kilo for express cargo to London
  - compare ocean and air prices for 2 tonnes to Chicago
  - multimodal quote, truck to the port and then vessel to Lagos
  - current spot rate for a 20ft reefer out of Valparaíso
  - estimate the shipping cost of five crates of furniture to Toronto
  - is last week's rate to Felixstowe still valid
  - how much to send a container to Singapore
  - customer wants a quotation for lithium batteries, Shenzhen to Madrid
  - price this shipment, 8 cbm, Mumbai to Genoa
  - get me freight rates from Vietnam to the US west coast
  - quote Busan to Vancouver
  - what will it cost to fly 500 kg of samples to São Paulo
  - quote Rotterdam
  - get a quote for Le Havre
  - can you quote Bremen for me
