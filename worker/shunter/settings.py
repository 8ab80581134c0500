"""Settings of one process, from `SHUNTER_*` variables. docs/reference/settings.md describes each."""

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
