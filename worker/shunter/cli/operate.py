"""`shunter status` and `dead`."""

from collections.abc import Iterator
from itertools import islice
from typing import Annotated

import typer

from shunter.cli.console import note, out, print_json, warn
from shunter.cli.drawing import draw_decision, draw_run
from shunter.cli.options import AsJson, RedisUrl
from shunter.client import Client
from shunter.errors import ShunterError
from shunter.settings import load_settings
from shunter.text import counted, printable
from shunter.transport.audit_labels import BundleAudit
from shunter.transport.connection import connect
from shunter.transport.dead_letters import DeadLetter, DeadLetters
from shunter.transport.failed_messages import failed_key, replay_failed
from shunter.transport.keys import Keys

commands = typer.Typer()
dead = typer.Typer(help="List and replay dead letters.")
commands.add_typer(dead, name="dead")

_QUEUES_SHOWN = 10

Cause = Annotated[str | None, typer.Option(help="Only dead letters with this cause.")]


@commands.command()
def status(
    id: Annotated[str | None, typer.Argument(help="Show this request's plan or decision instead.")] = None,
    as_json: AsJson = False,
    redis_url: RedisUrl = None,
) -> None:
    """Show the backlog, workers and dead letters, or one request's steps and spending."""
    if id is None:
        _show_deployment(redis_url, as_json)
    else:
        _show_request(id, redis_url, as_json)


@dead.callback(invoke_without_command=True)
def _list_by_default(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        list_dead()


@dead.command("list")
def list_dead(
    cause: Cause = None,
    limit: Annotated[int, typer.Option(min=1, help="How many to show, newest first.")] = 50,
    as_json: AsJson = False,
    redis_url: RedisUrl = None,
) -> None:
    """Show dead letters and their causes."""
    letters = list(islice(_matching(_dead_letters(redis_url).newest_first(), cause, []), limit))
    for letter in letters:
        fields = {k.decode(errors="replace"): v.decode(errors="replace") for k, v in letter.entry.fields.items()}
        if as_json:
            names = {"letter": letter.id, "id": letter.entry.request_id, "cause": letter.cause, "error": letter.error}
            print_json(names | {"fields": fields})
        else:
            line = f"{letter.entry.request_id} | {letter.cause}: {letter.error} | {fields.get('text', '')[:80]}"
            out.print(printable(line), soft_wrap=True)
    if not letters:
        note(f"No dead letter has the cause {cause!r}." if cause else "No dead letters.")


@dead.command()
def replay(
    ids: Annotated[list[str] | None, typer.Argument(help="The ids that `dead list` shows.")] = None,
    cause: Cause = None,
    everything: Annotated[bool, typer.Option("--all", help="Replay every dead letter.")] = False,
    queue: Annotated[str | None, typer.Option(help="Replay the messages on this agent's QUEUE:failed instead.")] = None,
    redis_url: RedisUrl = None,
) -> None:
    """Put dead letters back on the queue, oldest first, once their cause is fixed."""
    if queue:
        settings = load_settings(redis_url=redis_url)
        out.print(f"Replayed {replay_failed(connect(settings), Keys(settings.prefix), queue):,}.")
        return
    if not (ids or cause or everything):
        raise ShunterError("say which dead letters to replay: give their ids, --cause, --all or --queue")
    letters = _dead_letters(redis_url)
    replayed = letters.replay(_matching(letters.oldest_first(), cause, ids or []))
    if ids and not replayed:
        raise ShunterError("no dead letter has such an id; `shunter dead list` shows them")
    out.print(f"Replayed {replayed:,}.")


def _show_deployment(redis_url: str | None, as_json: bool) -> None:
    from shunter.serving.status import read_status

    settings = load_settings(redis_url=redis_url)
    state = read_status(connect(settings), Keys(settings.prefix))
    if as_json:
        return print_json(state)
    stats = state.levels
    out.print(f"Bundle         {state.bundle or 'none'}")
    out.print(f"Backlog        {stats.backlog:,}" + (f", oldest {stats.backlog_age:.1f} s" if stats.backlog else ""))
    out.print(f"Fallback rate  {_fallback_rate(state.fallback_rate)}")
    out.print(f"Live error     {_live_error(state.audit)}")
    approval = (
        f", {state.awaiting_approval:,} awaiting approval; see `shunter plans`" if state.awaiting_approval else ""
    )
    out.print(f"Running plans  {stats.running_plans:,}{approval}")
    out.print(f"Dead letters   {stats.dead_letters:,}")
    out.print(f"Agents' queues {sum(state.queues.values()):,} waiting")
    for queue, depth in islice(state.queues.items(), _QUEUES_SHOWN):
        out.print(f"  {printable(queue)}: {depth:,}", soft_wrap=True)
    if state.failed:
        out.print(
            f"Failed         {sum(state.failed.values()):,}; to try them again, `shunter dead replay --queue QUEUE`"
        )
    for queue, count in state.failed.items():
        out.print(f"  {printable(failed_key(queue))}: {count:,}", soft_wrap=True)
    if state.catalogs:
        out.print(f"Catalogues     {len(state.catalogs):,} with a name")
    for name, one in state.catalogs.items():
        rates = f"fallback rate {_fallback_rate(one.fallback_rate)}, live error {_live_error(one.audit)}"
        out.print(f"  {name}: bundle {one.bundle} on {counted(one.workers, 'worker')}, {rates}", soft_wrap=True)
    out.print(f"Workers        {len(state.workers)}")
    for worker in state.workers:
        health = worker.trouble or ("shadowing" if worker.shadow else "ready")
        bundle = f", bundle {worker.bundle}, {worker.gate} gate" if worker.bundle else ""
        line = f"{worker.name}: {health}{bundle}, metrics on {worker.metrics_port}"
        out.print(f"  {printable(line)}", soft_wrap=True)
    for warning in state.warnings:
        warn(printable(warning))
    return None


def _fallback_rate(rate: float | None) -> str:
    return "no recent decisions" if rate is None else f"{rate:.1%}"


def _live_error(audit: BundleAudit | None) -> str:
    if audit is None or audit.error.rate is None:
        return "not measured; see `shunter audit`"
    error = audit.error
    return f"{error.rate:.1%} ({error.low:.1%} to {error.high:.1%}), {audit.status.replace('_', ' ')}"


def _show_request(request_id: str, redis_url: str | None, as_json: bool) -> None:
    with Client(redis_url) as client:
        if run := client.plan(request_id):
            return print_json(run) if as_json else out.print(draw_run(run))
        if decision := client.decision(request_id):
            return print_json(decision) if as_json else out.print(draw_decision(decision))
    raise ShunterError(f"nothing is known of {request_id!r}: it is still waiting, has expired, or was never sent")


def _dead_letters(redis_url: str | None) -> DeadLetters:
    settings = load_settings(redis_url=redis_url)
    return DeadLetters(connect(settings), Keys(settings.prefix))


def _matching(letters: Iterator[DeadLetter], cause: str | None, ids: list[str]) -> Iterator[DeadLetter]:
    for letter in letters:
        if cause in (None, letter.cause) and (not ids or letter.id in ids or letter.entry.request_id in ids):
            yield letter
