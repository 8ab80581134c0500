"""Flags that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

from shunter.messages import TopologyName

CatalogFolder = Annotated[Path, typer.Option("--catalog", envvar="SHUNTER_CATALOG", help="The catalogue's folder.")]
CatalogName = Annotated[
    str | None,
    typer.Option(
        "--name", help="The catalogue's name among several. Default: SHUNTER_CATALOG_NAME, or the unnamed one."
    ),
]
RedisUrl = Annotated[str | None, typer.Option("--redis-url", help="Default: SHUNTER_REDIS_URL, or the local server.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON for a program to read.")]
TextColumn = Annotated[str, typer.Option("--text-column", help="The column that holds the request.")]
SceneColumn = Annotated[str, typer.Option("--scene-column", help="The column that holds the label.")]
Repo = Annotated[str | None, typer.Option("--repo", help="The repository that the request is about.")]
Subject = Annotated[str | None, typer.Option("--subject", help="The subject of an e-mail, or the title of a ticket.")]
Meta = Annotated[str, typer.Option("--meta", help="JSON to hand through to the agent, and for scenes' rules.")]
Topology = Annotated[
    TopologyName | None, typer.Option("--topology", case_sensitive=False, help="The topology to start with.")
]
MaxTopology = Annotated[
    TopologyName | None, typer.Option("--max-topology", case_sensitive=False, help="The largest topology allowed.")
]
