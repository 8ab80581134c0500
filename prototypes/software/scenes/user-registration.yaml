# Sample data: the examples are model-written and model-labelled.
name: user/registration
description: Creating accounts, the sign-up form and the checks on its fields
queue: agents.user.registration
keywords: [double opt-in]
examples:
  - o cadastro de novos usuários retorna erro 500
  - adicionar o campo de telefone na tela de cadastro
  - o e-mail de confirmação da conta nova não chega
  - impedir que duas contas sejam criadas com o mesmo documento
  - exigir o aceite dos termos de uso ao criar conta
  - a página de inscrição aceita data de nascimento inválida
  - permitir que empresas se registrem com CNPJ
  - preencher o endereço pelo CEP quando o cliente se cadastra
  - não consigo criar uma conta
  - quais campos são obrigatórios para registrar um usuário
  - add a captcha to the sign-up page
  - new users cannot finish registering
  - check that the username is free before the account is created
  - the registration form accepts malformed email addresses
  - send a welcome message after someone signs up
  - split onboarding into two shorter steps
  - verify the tax ID that a new customer enters
  - the activation link for new accounts is broken
  - show inline errors on the create account screen
  - let people join by invitation only
  - shorten the sign-up form
  - o usuário não consegue concluir o cadastro
