"""The fuzzy layer: ranks scenes by embeddings and fitted heads."""
