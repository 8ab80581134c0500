"""The keyword layer: analyses a request by table look-ups and scores scenes by their words."""
