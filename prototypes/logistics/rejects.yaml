# Sample data: the examples are model-written and model-labelled.
# Requests that no scene owns. They go to the fallback queue, and so do requests like them.
examples:
  - hello
  - thanks, that is all
  - tell me a joke
  - what is the weather like tomorrow
  - book a table for four tonight
  - my laptop will not connect to the printer
  - how many days of holiday do I have left
  - who won the match last night
  - how much does a new phone cost
  - book me a hotel near the airport
  - give me an inspiring quote
  - I forgot my password
  - are you hiring
  - play some music
  - set up a meeting with the team on Tuesday
  - write a poem about the sea
