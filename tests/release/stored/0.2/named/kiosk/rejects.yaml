examples:
  - write a poem about fog
