# Sample data: the examples are model-written and model-labelled.
name: order/cart
description: The shopping cart, its items, quantities, coupons and totals
queue: agents.order.cart
keywords: [abandoned cart]
examples:
  - não dá para remover um item do carrinho
  - o subtotal não muda quando altero a quantidade
  - aplicar cupom de desconto na sacola
  - mostrar o valor do frete antes de fechar o pedido
  - o botão de adicionar ao carrinho não responde
  - limitar a dez unidades por item no pedido
  - o mesmo item aparece duplicado na cesta
  - guardar a sacola do cliente para a próxima visita
  - exibir um contador de itens no ícone do carrinho
  - criar a opção de salvar itens para comprar depois
  - the cart total is wrong after removing an item
  - merge a guest's basket with the saved one
  - items vanish from the basket after a page refresh
  - add a mini cart to the header
  - let shoppers change quantities in their bag
  - the promo code is applied twice to the order
  - keep the shopping cart in sync across devices
  - warn when something in the cart has sold out
  - add a button that clears the whole basket
  - enforce a minimum order value before checkout
