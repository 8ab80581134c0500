"""`shunter plans`, `cancel` and `approve`."""

from typing import Annotated

import typer

from shunter.cli.console import note, out, print_json, warn
from shunter.cli.drawing import draw_run
from shunter.cli.options import AsJson, RedisUrl
from shunter.client import Client
from shunter.messages import Limits, from_json
from shunter.plans.plan_summary import summarise
from shunter.settings import load_settings
from shunter.text import printable
from shunter.transport.connection import connect
from shunter.transport.fleet import Fleet
from shunter.transport.keys import Keys

commands = typer.Typer()

PlanId = Annotated[str, typer.Argument(help="The request's id, as `shunter plans` shows it.")]


@commands.command()
def plans(
    limit: Annotated[int, typer.Option(min=1, help="How many to show. Those that await approval come first.")] = 100,
    as_json: AsJson = False,
    redis_url: RedisUrl = None,
) -> None:
    """List the plans that are running or await approval, with their steps, last progress and spend so far."""
    with Client(redis_url) as client:
        runs = client.plans(limit)
    if as_json:
        print_json(*map(summarise, runs))
    else:
        for run in runs:
            out.print(draw_run(run), "")
    if not runs:
        note("No plan is running.")
    elif len(runs) == limit:
        note("There may be more; raise --limit.")


@commands.command()
def cancel(id: PlanId, redis_url: RedisUrl = None) -> None:
    """Stop a plan. Its queued steps are skipped, and a running agent stops at its next progress report."""
    with Client(redis_url) as client:
        run = client.cancel(id)
    out.print(f"Cancelled {printable(run.id)}, which has spent {run.spent.tokens:,} tokens so far.", soft_wrap=True)


@commands.command()
def approve(
    id: PlanId,
    budget: Annotated[
        str | None,
        typer.Option(help='The most that you approve, such as {"tokens": 100000}. Needed after the first approval.'),
    ] = None,
    redis_url: RedisUrl = None,
) -> None:
    """Let a plan, or its escalation, that is above the catalogue's `approve_above` go ahead."""
    with Client(redis_url) as client:
        run = client.approve(id, from_json(Limits, budget, "--budget") if budget else None)
    out.print(f"Approved {printable(run.id)}, with {run.committed.tokens:,} tokens for its steps.", soft_wrap=True)
    settings = load_settings(redis_url=redis_url)
    with connect(settings) as redis:
        if not Fleet(redis, Keys(settings.prefix)).workers():
            warn("no worker is running, so its steps wait; start one with `shunter worker`")
