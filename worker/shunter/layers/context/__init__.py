"""The context layer, which routes a turn of a conversation by the turns before it."""
