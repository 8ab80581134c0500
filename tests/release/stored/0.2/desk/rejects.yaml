examples:
  - what is the capital of Peru
  - how do I bake bread
  - who won the election
