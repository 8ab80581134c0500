"""The `selector` section of catalog.yaml: how code is searched and a topology chosen."""

from shunter.catalog.section import Section


class SelectorConfig(Section):
    pass
