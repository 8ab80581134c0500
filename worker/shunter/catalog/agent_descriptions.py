"""Reading what agents say they do: A2A agent cards, lists of MCP or OpenAI tools, and tables of descriptions."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import orjson
from pydantic import BaseModel, Field, ValidationError

from shunter.catalog.files import read_text
from shunter.catalog.other_routers import Route
from shunter.catalog.rows import read_records
from shunter.errors import CatalogError
from shunter.text import clean, printable
from shunter.tls import https_context

# Where a card may be, under an address that is no .json file: at the places of A2A 1.0 and 0.2, or at the address.
_CARD_PLACES = ("/.well-known/agent-card.json", "/.well-known/agent.json", "")
_FETCH_SECONDS = 20
_MAX_CARD_BYTES = 1 << 20
# The keys under which MCP, OpenAI's two APIs and Anthropic's keep a tool's definition or its arguments.
_TOOL_KEYS = {"inputSchema", "function", "parameters", "input_schema"}


@dataclass(frozen=True, slots=True)
class AgentCard:
    """An A2A agent: its name, its JSON-RPC endpoint, and a route for each of its skills."""

    name: str
    url: str
    skills: tuple[Route, ...]


class _Skill(BaseModel):
    id: str
    name: str | None = None
    description: str | None = None
    examples: list[str] | None = None


class _Interface(BaseModel):
    url: str
    binding: str = Field("JSONRPC", alias="protocolBinding")


class _Card(BaseModel):
    """A card of A2A 1.0, which lists its interfaces, or of 0.3, which has one `url`."""

    name: str
    skills: list[_Skill]
    interfaces: list[_Interface] = Field([], alias="supportedInterfaces")
    url: str | None = None


class _Tool(BaseModel):
    name: str = ""
    title: str | None = None
    description: str | None = None


class _NoCard(CatalogError):
    """The server answered, but has no card at this place."""


def is_url(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def fetch_card(address: str) -> AgentCard:
    """Return the card that is at this URL, or at its well-known place under it."""
    try:
        url = httpx.URL(address)
        shown = str(url.copy_with(userinfo=b"", query=None))
    except httpx.InvalidURL as error:
        raise CatalogError(f"an agent's address is not a valid URL: {error}") from None
    places = [""] if url.path.endswith(".json") else _CARD_PLACES
    problems = []
    for place in places:
        path = url.path.rstrip("/") + place if place else url.path
        try:
            content = _fetch_card_json(url.copy_with(path=path), shown)
        except _NoCard as problem:
            problems.append(str(problem))
        else:
            return _card(content, shown)
    raise CatalogError(problems[0])


def read_json(path: Path) -> Any:
    """Return the one JSON value in a .json file, or None for any other file."""
    try:
        return orjson.loads(read_text(path)) if path.suffix.lower() == ".json" else None
    except orjson.JSONDecodeError:
        return None


def as_cards(content: Any, source: str) -> list[AgentCard]:
    """Return the agent card or the list of cards that the content is, or nothing if it is something else."""
    items = content if isinstance(content, list) else [content]
    return [_card(item, source) for item in items] if any(map(_is_card, items)) else []


def _is_card(item: Any) -> bool:
    return isinstance(item, dict) and "skills" in item and "scene" not in item


def _card(content: Any, source: str) -> AgentCard:
    card = _validated(_Card, content, source)
    urls = [one.url for one in card.interfaces if one.binding.upper() == "JSONRPC"]
    url = urls[0] if urls else card.url
    if not url:
        raise CatalogError(f"{source}: the card names no JSON-RPC endpoint, which `deliver: a2a` needs")
    skills = [Route(one.id, tuple(one.examples or ()), one.description or one.name or "") for one in card.skills]
    return AgentCard(card.name, url, tuple(skills))


def as_tools(content: Any, source: str) -> list[Route] | None:
    """Return a route for each tool if the content is a list of tools, alone or inside a request or a response."""
    match content:
        case {"result": {"tools": [*tools]}} | {"tools": [*tools]} | {"functions": [*tools]}:
            pass
        case [*tools] if any(map(_is_tool, tools)):
            pass
        case _ if _is_tool(content):
            tools = [content]
        case _:
            return None
    definitions = [tool.get("function", tool) if isinstance(tool, dict) else tool for tool in tools]
    found = [_validated(_Tool, definition, source) for definition in definitions]
    return [Route(tool.name, (), tool.description or tool.title or tool.name.replace("_", " ")) for tool in found]


def read_descriptions(path: Path, scene_column: str) -> list[Route]:
    """Return a route for each scene of a table with a `description` column. It is empty if no row gives one."""
    routes: dict[str, Route] = {}
    for record in read_records(path, ("description", scene_column)):
        route = Route(clean(record.values.get(scene_column) or ""), (), clean(record.values.get("description") or ""))
        earlier = routes.get(route.name)
        if not (earlier and earlier.description):
            routes[route.name] = route
        elif route.name and route.description not in ("", earlier.description):
            raise CatalogError(
                f"{record.where}: {printable(route.name, 60)!r} has a second description. "
                "If that column holds requests, add --text-column description"
            )
    return [route for route in routes.values() if route.name]


def _is_tool(item: Any) -> bool:
    if not isinstance(item, dict) or item.keys() & {"text", "scene"}:
        return False
    return bool(item.keys() & _TOOL_KEYS) or item.keys() >= {"name", "description"}


def _validated(kind: type[BaseModel], content: Any, source: str) -> Any:
    try:
        return kind.model_validate(content)
    except ValidationError as failure:
        error = failure.errors(include_input=False)[0]
        raise CatalogError(f"{source}: {'.'.join(map(str, error['loc'])) or 'an item'}: {error['msg']}") from None


def _fetch_card_json(url: httpx.URL, shown: str) -> Any:
    """Return the JSON of the card at exactly this URL."""
    content = b""
    headers = {"A2A-Version": "1.0", "Accept": "application/json"}
    try:
        with httpx.stream(
            "GET", url, headers=headers, timeout=_FETCH_SECONDS, follow_redirects=True, verify=https_context()
        ) as response:
            if response.is_error:
                raise _NoCard(f"{shown} answered {response.status_code} when asked for {url.path}")
            for chunk in response.iter_bytes():
                content += chunk
                if len(content) > _MAX_CARD_BYTES:
                    raise CatalogError(f"{shown} gave more than 1 MiB, which is no agent card")
        card = orjson.loads(content)
    except httpx.HTTPError as error:
        raise CatalogError(f"cannot fetch the agent card of {shown}: {error}") from None
    except orjson.JSONDecodeError:
        raise _NoCard(f"{shown} did not give JSON when asked for {url.path}") from None
    if not _is_card(card):
        raise _NoCard(f"{shown} did not give an A2A agent card, which has `skills`")
    return card
