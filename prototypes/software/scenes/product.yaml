# Sample data: the examples are model-written and model-labelled.
name: product
description: The product catalogue, with its pages, search, prices, images and stock
queue: agents.product
keywords: [product catalogue, product catalog]
examples:
  - as fotos do produto não carregam
  - adicionar filtro por marca e cor na listagem
  - a busca não encontra produtos com acento no nome
  - importar o catálogo do fornecedor a partir de uma planilha
  - o estoque exibido na página está errado
  - criar variações de tamanho para as camisetas
  - atualizar os preços de uma categoria inteira
  - mostrar avaliações dos clientes na página do produto
  - cadastrar um novo produto na loja
  - esconder da vitrine os artigos esgotados
  - add a zoom to the product image gallery
  - sort search results by price
  - two items share the same SKU
  - show related products below the description
  - the category page is slow to load
  - bulk edit product titles and descriptions
  - inventory levels do not match the warehouse
  - add weight and dimensions to the specifications
  - mark discontinued items as unavailable
  - let merchants create subcategories
