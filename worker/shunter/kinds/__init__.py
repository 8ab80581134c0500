"""A sentence's kind, judged from examples: what a code request asks for, and whether a clause declines."""
