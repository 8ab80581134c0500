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
from shunter.text import printable
from shunter.transport.connection import connect
from shunter.transport.dead_letters import DeadLetter, DeadLetters
from shunter.transport.failed_messages import replay_failed
from shunter.transport.keys import Keys

commands = typer.Typer()
dead = typer.Typer(help="List, replay and delete dead letters.")
commands.add_typer(dead, name="dead")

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


@dead.command()
def delete(
    ids: Annotated[list[str] | None, typer.Argument(help="The ids that `dead list` shows.")] = None,
    cause: Cause = None,
    everything: Annotated[bool, typer.Option("--all", help="Delete every dead letter.")] = False,
    redis_url: RedisUrl = None,
) -> None:
    """Delete dead letters that will never be replayed."""
    if not (ids or cause or everything):
        raise ShunterError("say which dead letters to delete: give their ids, --cause or --all")
    letters = _dead_letters(redis_url)
    deleted = letters.delete(_matching(letters.oldest_first(), cause, ids or []))
    if ids and not deleted:
        raise ShunterError("no dead letter has such an id; `shunter dead list` shows them")
    out.print(f"Deleted {deleted:,}.")


def _show_deployment(redis_url: str | None, as_json: bool) -> None:
    from shunter.serving.status import read_status
    from shunter.serving.status_facts import catalog_facts, deployment_facts

    settings = load_settings(redis_url=redis_url)
    state = read_status(connect(settings), Keys(settings.prefix))
    if as_json:
        return print_json(state)
    for fact in (*catalog_facts(state), *deployment_facts(state)):
        hint = f"; {fact.hint}" if fact.hint else ""
        out.print(f"{fact.name:<14} {printable(fact.value)}{hint}", soft_wrap=True)
        for name, value in fact.details:
            out.print(f"  {printable(f'{name}: {value}')}", soft_wrap=True)
    for warning in state.warnings:
        warn(printable(warning))
    return None


def _show_request(request_id: str, redis_url: str | None, as_json: bool) -> None:
    with Client(redis_url) as client:
        if run := client.plan(request_id):
            return print_json(run) if as_json else out.print(draw_run(run))
        if decision := client.decision(request_id):
            return print_json(decision) if as_json else out.print(draw_decision(decision))
    raise ShunterError(
        f"nothing is known of {request_id!r}: it is still waiting, has expired, or was never sent. "
        "`shunter history` finds earlier decisions"
    )


def _dead_letters(redis_url: str | None) -> DeadLetters:
    settings = load_settings(redis_url=redis_url)
    return DeadLetters(connect(settings), Keys(settings.prefix))


def _matching(letters: Iterator[DeadLetter], cause: str | None, ids: list[str]) -> Iterator[DeadLetter]:
    for letter in letters:
        if cause in (None, letter.cause) and (not ids or letter.id in ids or letter.entry.request_id in ids):
            yield letter
