# Sample data: the examples are model-written and model-labelled.
name: user/authentication
description: Logging in, passwords, sessions, tokens and second factors
queue: agents.user.authentication
keywords: [single sign-on, SAML]
examples:
  - não consigo fazer login com a senha correta
  - o link para redefinir a senha expira rápido demais
  - permitir entrar com a conta do Google
  - a sessão cai depois de cinco minutos
  - bloquear o acesso após três tentativas erradas
  - o token JWT não é renovado
  - pedir um código por SMS na hora de entrar
  - o botão de sair não encerra a sessão
  - autenticar o usuário com biometria no aplicativo
  - esqueci minha senha
  - users get logged out at random
  - add a remember me option to the login page
  - the one-time code from the authenticator app is rejected
  - hash passwords with argon2
  - the API returns 401 with a valid access token
  - require MFA for administrators
  - support passkeys for signing in
  - the OAuth callback redirects in a loop
  - rate limit failed login attempts
  - how does our authentication flow work
  - the login page rejects the right password
  - lembrar o usuário na tela de login
