"""The `plans` section of catalog.yaml: the contracts that plans are made of."""

from shunter.catalog.section import Section


class Presets(Section):
    pass
