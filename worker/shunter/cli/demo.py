"""`shunter demo`."""

import logging
import signal
import time
from typing import Annotated

import typer
from rich.live import Live

from shunter.cli.console import note, out
from shunter.cli.drawing import draw_run, draw_table
from shunter.cli.send import show_answer
from shunter.client import Client
from shunter.messages import Decision, Request

commands = typer.Typer()

# Slow enough to follow on a terminal.
_PAUSE_SECONDS = 0.4


@commands.command()
def demo(
    keep: Annotated[
        bool, typer.Option("--keep", help="Keep running, with the review page, to try your own requests.")
    ] = False,
) -> None:
    """Route sample requests through a private Redis, two workers and example agents."""
    from shunter.demo.deployment import QUESTION, REQUESTS, TRAFFIC, TURNS, run_deployment

    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    # The example agents fail on purpose, and the plans show it.
    logging.getLogger("shunter.agents").setLevel(logging.CRITICAL)
    with run_deployment() as (settings, folder), Client(settings.redis_url) as client:
        decisions = _send_and_show(client, REQUESTS)
        out.print("\n\nOne conversation: a follow-up stays with its agent, and a new topic moves.")
        _send_and_show(client, TURNS)
        for decision in decisions:
            if decision.layer == "composite" or decision.topology:
                out.print("\n", draw_run(client.wait_plan(decision.id, timeout=60)))
        out.print(f"\nAn agent's answer comes back, piece by piece. Asking: {QUESTION}")
        show_answer(client.stream(QUESTION))
        if not keep:
            note("\nNext: `shunter demo --keep` to try your own requests, or `shunter init DIR` for your own scenes.")
            return
        from shunter.review.app import review_page

        client.wait(client.submit_many(TRAFFIC)[-1])
        with review_page(folder, settings) as url:
            note(f"\nLabel requests and see the live error at {url}")
            note(f'In another terminal: shunter send --answer --redis-url {settings.redis_url} "your request"')
            note("Ctrl-C stops.")
            while True:
                signal.pause()


def _send_and_show(client: Client, requests: list[Request]) -> list[Decision]:
    """Send the requests one at a time, and add each decision to a table as it comes."""
    decisions: list[Decision] = []
    with Live(console=out) as live:
        for request in requests:
            decisions.append(client.wait(client.submit_many([request])[0]))
            live.update(draw_table(decisions), refresh=True)
            time.sleep(_PAUSE_SECONDS if out.is_terminal else 0)
    return decisions
