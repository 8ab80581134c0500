# What the demo sends, and the small repository that its code requests are about. All of it is model-written.
requests:
  - text: what would it cost to ship three pallets from Porto to Toronto by air?
  - text: has the plane with our cargo landed in Frankfurt yet?
  - text: nudge the customer about last month's overdue invoice
  - text: we need a DDP rate to Dubai
  - text: draft a reply to the supplier's message
  - text: recommend a good science fiction novel
  - text: >-
      Please quote a 20ft container from Ningbo to Hamburg. Remind the client that their payment is overdue.
      Then send me this quarter's profit and loss statement.
  - {text: rename the function round_price everywhere it is used, repo: shop}
  - {text: fix the typo in the docstring of Cart.total, repo: shop}
conversation:
  - hello
  - how much would it cost to ship two pallets to Santos?
  - by sea, please
  - and has the morning plane from Doha landed yet?
  - 176-4471 0093
  - thanks!
question: how much would it cost to ship two pallets to Santos?
# With --keep these are sent too, so that the review page has something to label.
traffic:
  - ballpark for 2 tons of tiles Valencia to Jeddah
  - can u beat 1850 usd for a 40hc Shanghai Rotterdam
  - need door to door pricing, 6 cartons, Leeds to Oslo
  - is last week's offer for the Durban job still valid
  - what do you charge for a reefer to Santos
  - cheapest way to get samples to Seoul by Friday
  - client wants a revised offer without insurance
  - lcl rate pls, 3 cbm Mumbai to Felixstowe
  - how much extra for dangerous goods on the Lima route
  - break down the surcharges in that Miami offer
  - rail instead of sea from Xian, what would that come to
  - spot rate Frankfurt Chicago 450 kg
  - LH8220 wheels up yet?
  - did our pallets make the connection in Doha
  - any news on the freighter stuck in Anchorage
  - eta for the Nairobi flowers
  - was the shipment offloaded in Dubai again
  - is fog closing Milan this morning
  - when does tonight's Cargolux leave
  - awb 020-44812290 where is it now
  - they rebooked us, which flight are we on
  - has QR 8141 been cancelled
  - the Osaka cargo should have arrived an hour ago
  - Meridian still hasn't paid for March
  - chase Okafor Trading, 60 days now
  - who promised to pay this week and didn't
  - send a final notice before we go to collections
  - did the money from the Lisbon client come in
  - they say the transfer was made, ask for proof
  - offer them instalments on the old balance
  - put Harbor Foods on credit hold until they settle
  - second reminder for invoice 2291
  - which customers are more than a month late
  - what did we make on the Asia lanes last quarter
  - raise an invoice for job 7734
  - vat return figures for October
  - book the trucker's bill against the Hamburg file
  - what's the euro at today
  - reconcile the bank account for last week
  - issue a credit note for the damaged crate
  - how much cash will we have at month end
  - fuel costs this year versus budget
  - are we losing money on the Brazil account
  - tell Anna I'll be late for the call
  - find the thread with the packing list
  - sum up what came in overnight
  - forward the carrier's notice to operations
  - write back that Tuesday works
  - anything urgent in my inbox
  - make this reply sound friendlier
  - cc the warehouse on my last message
  - thank the agent in Busan for the quick help
  - hi
  - thanks a lot!
  - what hs code do ceramic mugs have
  - customs is holding the container, what documents do they want
  - the printer on the second floor is jammed
  - book me a flight to Madrid for the trade fair
  - how many holiday days do I have left
  - do we need an import licence for lithium batteries
  - I forgot my portal password
  - can I talk to a person
  - a crate arrived crushed, how do we file a claim
  - when is the warehouse open on Saturday
shop:
  pricing/money.py: |
    def round_price(amount):
        """Round an amount to whole cents."""
        return round(amount, 2)
  pricing/tax.py: |
    from pricing.money import round_price

    def add_tax(amount, rate):
        return round_price(amount * (1 + rate))
  pricing/discounts.py: |
    from pricing.money import round_price

    def apply_coupon(amount, percent):
        return round_price(amount * (1 - percent / 100))
  orders/cart.py: |
    from pricing.money import round_price

    class Cart:
        def __init__(self):
            self.lines = []

        def total(self):
            """The sum of all lines, before tacks."""
            return round_price(sum(price * count for price, count in self.lines))
  orders/checkout.py: |
    from pricing.money import round_price
    from pricing.tax import add_tax

    def amount_due(cart, shipping, rate):
        return round_price(add_tax(cart.total(), rate) + shipping)
