# Sample data: the examples are model-written and model-labelled.
# Requests that no scene owns. They go to the fallback queue, and so do requests like them.
examples:
  - bom dia
  - obrigado pela ajuda
  - qual é a previsão do tempo para amanhã
  - me passa uma receita de bolo de cenoura
  - marcar uma reunião para sexta-feira
  - a impressora do escritório parou de funcionar
  - atualizar a versão do Kubernetes no cluster
  - quando caem as minhas férias
  - hello there
  - tell me a joke
  - the CI pipeline is slow
  - write a blog post about our company culture
  - who won the match last night
  - book a flight to Lisbon
  - rotate the database backups
  - change the font in the footer
