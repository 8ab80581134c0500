"""`shunter learn`."""

import typer

from shunter.cli.console import out
from shunter.cli.options import CatalogFolder, RedisUrl
from shunter.settings import load_settings

commands = typer.Typer()


@commands.command()
def learn(catalog: CatalogFolder, redis_url: RedisUrl = None) -> None:
    """Teach the local model the LLM's verdicts and users' corrections, unless labelled traffic gets worse."""
    from shunter.catalog.loader import load_catalog
    from shunter.cli.learn_output import print_distillation
    from shunter.learning.distil import distil
    from shunter.transport.connection import connect
    from shunter.transport.traffic_sample import TrafficSample

    settings = load_settings(redis_url=redis_url)
    result = distil(load_catalog(catalog), TrafficSample(connect(settings), settings), settings)
    if result:
        print_distillation(result)
    else:
        out.print("Nothing new to learn: no LLM verdict or correction is waiting.")
