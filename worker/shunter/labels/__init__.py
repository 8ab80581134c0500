"""Labels: the record, its provenance, the key of its request, and the store of those that wait to be learned."""
