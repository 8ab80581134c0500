"""Settings of one process, from `SHUNTER_*` variables."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from shunter.errors import InvalidMessage, ShunterError

CONVERSATION_TTL = 1800


def check_catalog_name(name: str) -> str:
    """Return a catalogue's name. Raises InvalidMessage unless it is fit for a Redis key and a metric's label."""
    if not (isinstance(name, str) and re.fullmatch(r"\w[\w.-]{0,63}", name, re.ASCII)):
        raise InvalidMessage(
            f"{str(name)[:80]!r} is not a catalogue's name, which has 1 to 64 ASCII letters, digits, '_', '-' and '.', "
            "and does not start with '-' or '.'"
        )
    return name


class Settings(BaseSettings):
    """A process reads these from its environment, and a flag of the same name wins. An empty variable counts as unset.

    What decides a route is in the catalogue instead. Give all workers of one router the same settings, apart from the
    metrics port.

    Attributes:
        redis_url: The Redis server. Also `rediss://`, `unix://` and `sentinel://`.
        prefix: Starts every key that the router owns. Agents' queues have no prefix.
        home: By default `~/.cache/shunter`. It holds caches, which are made again if you delete them, and in `review/`
            the requests and labels that wait, which are not.
        cache_mb: The most megabytes kept there of each of encoders, fits and bundles. All go after a week unused.
        catalog: The default for the folder in `--catalog`.
        catalog_name: The default for `--name`. Workers serve all catalogues, and `Client` ignores it.
        chroma_url: A Chroma server to use in place of the embedded store. Workers never use Chroma.
        deadline: Seconds that a worker may hold a request before another takes it over.
        batch_size: The most requests read at once, up to 1,000.
        id_ttl: Seconds for which a repeated `id` is recognised.
        decision_ttl: Seconds for which `wait` can find a decision. 0 keeps none.
        mail_ttl: Seconds for which Redis keeps a mail with attachments. Set it where the mail is submitted.
        plan_ttl: Seconds for which an ended plan is kept.
        answer_ttl: Seconds from a decision for which its answer is kept, and never longer than its `id`.
        conversation_ttl: Seconds of quiet after which a conversation is forgotten.
        max_backlog: `Client` and the gateway refuse requests past this backlog of their catalogue. 0 is no limit.
        max_queue_depth: Requests for an agent's queue of this depth become dead letters. 0 is no limit.
        max_dead: `Client` and the gateway refuse requests while this many dead letters are stored.
        history_ttl: Seconds for which history is kept.
        history_mb: The most megabytes of history, and never over a tenth of Redis's `maxmemory`. The default holds
            about 400,000 short requests. 0 keeps none, so `tail` shows nothing.
        sample_size: How many of the newest fallbacks and verdicts are kept to learn from. 0 switches that and the
            audit's sample off, and keeps text and `meta` out of history.
        sample_ttl: Seconds after which a sampled request is no longer used.
        audit_size: Decisions kept each day, for each bundle, in the audit's sample. 0 switches it off.
        auto_tighten: Workers and `eval` tighten the gate on unlike traffic, for an LLM that guesses, and when the
            audit finds the budget broken. With `false` they only warn.
        review_token: The secret that the console asks for. Any `--host` but loopback needs one.
        shadow: Decide and count, but deliver to nobody.
        delivery_timeout: Seconds for an agent outside Redis to answer, or a broker to confirm.
        delivery_attempts: Attempts before such a message becomes a dead letter. The defaults span about 14 minutes.
        delivery_backoff: Seconds before the first retry. The pause doubles, up to a minute.
        delivery_concurrency: Messages that one worker sends to one URL or broker at a time.
        metrics_host: Where `/metrics`, `/healthz` and `/readyz` listen.
        metrics_port: Their port, by default the first free one from this. 0 takes any, which `shunter status` shows.
        log_level: `debug` adds a line for each decision. Also `warning` and `error`.
        http_host: Where `shunter http` listens.
        http_port: Its port. 0 takes any free one, which the log shows.
        http_token: The bearer token that callers must send. Any address but loopback needs one.
        http_answer_timeout: The most seconds that a chat completion or a stream of an answer may take.
        llm_url: The base URL of the LLM's server. Without it no LLM is asked.
        llm_api: `openai` for chat completions, or `systemone` for a decision model.
        llm_model: The model. Required with a URL.
        llm_body: A JSON object of fields to add to each call or to replace in it. `null` removes a field.
        llm_api_key: Sent as a bearer token. No `OPENAI_*` variable is ever read.
        llm_timeout: Seconds that a call waits while the server answers none. A worker also stops at its deadline.
        llm_max_tokens: The limit of a reply, thinking included. Raise it if a reasoning model gives `llm_invalid`.
        llm_concurrency: Calls at a time from one worker.
        llm_calls_per_minute: The cap for all workers together, retries included. Past it requests fall back at once.
        llm_cache_ttl: Seconds for which an answer is reused for the same text, bundle, model and prompt.
    """

    model_config = SettingsConfigDict(env_prefix="SHUNTER_", env_ignore_empty=True, frozen=True)

    redis_url: str = Field("redis://127.0.0.1:6379/0", repr=False)
    prefix: str = Field("shunter", pattern=r"^[\w.:-]+$")
    home: Path = Field(default_factory=lambda: Path.home() / ".cache" / "shunter")
    cache_mb: PositiveInt = 2048
    catalog: Path | None = None
    catalog_name: Annotated[str, AfterValidator(check_catalog_name)] | None = None
    chroma_url: str | None = None

    deadline: PositiveFloat = 30
    batch_size: int = Field(256, ge=1, le=1000)
    id_ttl: PositiveInt = 3600
    decision_ttl: NonNegativeInt = 300
    mail_ttl: PositiveInt = 7 * 24 * 3600
    plan_ttl: PositiveInt = 3600
    answer_ttl: PositiveInt = 3600
    conversation_ttl: PositiveInt = CONVERSATION_TTL
    max_backlog: NonNegativeInt = 1_000_000
    max_queue_depth: NonNegativeInt = 0
    max_dead: PositiveInt = 1_000_000
    history_ttl: PositiveInt = 7 * 24 * 3600
    history_mb: NonNegativeInt = 200
    sample_size: NonNegativeInt = 10_000
    sample_ttl: PositiveInt = 7 * 24 * 3600
    audit_size: NonNegativeInt = 2000
    auto_tighten: bool = True
    review_token: SecretStr | None = None
    shadow: bool = False

    delivery_timeout: PositiveFloat = 30
    delivery_attempts: PositiveInt = 20
    delivery_backoff: PositiveFloat = 1
    delivery_concurrency: PositiveInt = 8

    metrics_host: str = "127.0.0.1"
    metrics_port: int = Field(9464, ge=0, le=65535)
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    http_host: str = "127.0.0.1"
    http_port: int = Field(8080, ge=0, le=65535)
    http_token: SecretStr | None = None
    http_answer_timeout: PositiveFloat = 300

    llm_url: str | None = None
    llm_api: Literal["openai", "systemone"] = "openai"
    llm_model: str | None = None
    llm_body: str = Field("{}", repr=False)
    llm_api_key: SecretStr | None = None
    llm_timeout: PositiveFloat = 25
    llm_max_tokens: PositiveInt = 2048
    llm_concurrency: PositiveInt = 8
    llm_calls_per_minute: PositiveInt = 600
    llm_cache_ttl: PositiveInt = 24 * 3600

    def for_catalog(self, name: str | None) -> Self:
        """Return these settings for the catalogue with this name, or for the unnamed one. Raises InvalidMessage."""
        return self.model_copy(update={"catalog_name": check_catalog_name(name) if name else None})


def load_settings(**flags: Any) -> Settings:
    """Read the environment. A flag that is not None wins over its variable."""
    try:
        return Settings(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        raise ShunterError(f"SHUNTER_{str(first['loc'][0]).upper()}: {first['msg']}") from None
