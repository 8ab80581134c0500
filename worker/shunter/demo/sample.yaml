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
