# Requests that no scene owns. They go to the fallback queue, and so do requests like them.
examples:
  - hello
  - tell me a joke
  - what is the weather like
  - are you hiring
  - who won the match
