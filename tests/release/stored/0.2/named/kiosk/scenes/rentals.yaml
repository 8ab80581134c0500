name: rentals
description: Bicycles for hire
keywords:
- tandem
examples:
- I would like to hire a bike for the weekend
- do you rent out electric bikes
- can I borrow two bicycles tomorrow
- is a mountain bike available to rent
- extend my rental by a day
- hire a child's bike and a helmet
- where do I return the rented bike
- reserve a city bike for Friday
