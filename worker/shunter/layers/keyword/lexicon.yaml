# The built-in words of keyword analysis: English, then Portuguese. Model-written.
# Case and accents do not matter, and a plural in -s is implied. A catalogue adds words under `lexicon`, in this form.
intents:
  create: [create, creating, add, adding, new, implement, implementing, build, generate, write, enable,
           criar, crie, cria, novo, nova, adicionar, adicione, implementar, implemente, gerar, gere, ativar]
  modify: [modify, change, changing, update, updating, edit, rename, refactor, remove, delete, replace, cancel,
           alterar, altere, alteração, modificar, modifique, mudar, mude, atualizar, atualize, editar, remover,
           excluir, cancelar]
  query: [show, list, find, search, explain, consultar, mostrar, mostre, listar, buscar, explicar]
  debug: [debug, error, bug, fix, broken, crash, crashes, fail, failed, failing, failure, exception, traceback,
          erro, falha, falhou, corrigir, corrija, quebrado, quebrou, travando, não funciona]
  integrate: [integrate, integrating, integration, connect, connecting, sync, webhook,
              integrar, integre, integração, integrações, conectar, conecte, sincronizar]
entities:
  user: &user [user, customer, usuário, usuária, utilizador, cliente]
  product: &product [product, item, produto, itens]
  order: &order [order, purchase, pedido, compra, encomenda]
  payment: &payment [payment, checkout, pagamento]
  cart: [cart, basket, carrinho]
  invoice: [invoice, fatura, nota fiscal]
  password: [password, senha, palavra-passe]
  registration: [registration, signup, sign up, cadastro, registro, registo]
  authentication: [authentication, login, log in, sign in, autenticação]
domains:
  user: *user
  product: *product
  order: *order
  payment: *payment
