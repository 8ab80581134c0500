import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import distributions, packages_distributions, requires
from pathlib import Path

import httpx
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from shunter.serving.private_redis import free_port
from shunter.transport.bundle_registry import BundleRegistry
from shunter.transport.keys import Keys
from tests.serving.inline import consuming
from tests.workers import Worker

ROOT = Path(__file__).parents[1]
FULL, LIGHT = (
    tomllib.loads((ROOT / name).read_text())["project"] for name in ("pyproject.toml", "client/pyproject.toml")
)

PROGRAM = """
import asyncio, sys
sys.modules.update(dict.fromkeys(sys.argv[1:]))
import shunter
from shunter import *
from shunter import Agent, AsyncAgent, AsyncClient, Client, Decision, Job, PlanRun

with Client() as client:
    id = client.submit("quote air freight to Oslo", conversation="c")
    assert client.wait(id).scene == "quoting"
    client.feedback(id, "finance")
    client.correct("MIME-Version: 1.0\\nContent-Type: text/html\\n\\n<p>where is my parcel</p>", None)
    client.hold("c", "finance")
    assert client.plans() == []
assert asyncio.run(AsyncClient().wait(id)).id == id
agent = Agent("agents.quoting", lambda job: agent.stop())
agent.run()
try:
    shunter.load_router
except ImportError as error:
    print(error)
"""


def installed_with(requirements):
    found = set()
    for requirement in map(Requirement, requirements):
        needs = map(Requirement, requires(requirement.name) or ())
        extras = {"", *requirement.extras}
        wanted = [str(n) for n in needs if not n.marker or any(n.marker.evaluate({"extra": e}) for e in extras)]
        found |= {canonicalize_name(requirement.name)} | installed_with(wanted)
    return found


def modules_missing_from(requirements):
    present = installed_with(requirements) | {"shunter"}
    return [
        module
        for module, owners in packages_distributions().items()
        if present.isdisjoint(map(canonicalize_name, owners)) and module not in sys.stdlib_module_names
    ]


def built_wheel(folder, output):
    """Build an sdist and, from that, a wheel."""
    command = [sys.executable, "-m", "build", "--no-isolation", "--outdir", output, ROOT / folder]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    [wheel] = output.glob("*.whl")
    return wheel


def test_the_light_install_has_the_version_and_the_bounds_of_the_full_one():
    assert LIGHT["version"] == FULL["version"]
    assert {*LIGHT["dependencies"], *LIGHT["optional-dependencies"]["celery"]} <= set(FULL["dependencies"])


def test_producers_and_agents_need_nothing_else_and_the_router_says_what_it_lacks(redis, settings, bundle, router):
    BundleRegistry(redis, Keys(settings.prefix)).publish(bundle)
    absent = modules_missing_from(LIGHT["dependencies"])
    assert {"numpy", "torch", "celery", "httpx"} <= set(absent)
    with consuming(router, settings):
        done = subprocess.run([sys.executable, "-c", PROGRAM, *absent], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert "which the full install of Shunter has" in done.stdout
    assert not redis.exists("agents.quoting")


def test_the_light_install_builds_as_an_sdist_and_from_that_a_wheel(tmp_path):
    names = zipfile.ZipFile(built_wheel("client", tmp_path)).namelist()
    assert {"shunter/client.py", "shunter/transport/submit.lua"} <= set(names)
    assert not any("__pycache__" in name for name in names)


def test_the_servers_install_runs_a_worker_and_a_gateway_and_says_what_it_lacks_to_publish(
    redis, settings, bundle, logistics, tmp_path
):
    wheel = built_wheel("server", tmp_path)
    [built] = distributions(path=[str(wheel)])
    assert built.version == FULL["version"]
    assert "shunter_tasks/tasks.py" in zipfile.ZipFile(wheel).namelist()
    absent = modules_missing_from(built.requires)
    assert {"torch", "chromadb", "transformers", "scipy"} <= set(absent)
    [tokenizers] = (one for one in map(Requirement, built.requires) if one.name == "tokenizers")
    assert "1.0.0" not in tokenizers.specifier
    program = f"import sys; sys.modules.update(dict.fromkeys({absent})); from shunter.__main__ import run; run()"
    shunter = (sys.executable, "-c", program)
    BundleRegistry(redis, Keys(settings.prefix)).publish(bundle)
    port = free_port()
    with (
        Worker(command=(*shunter, "worker"), SHUNTER_HOME=tmp_path / "home") as worker,
        Worker(command=(*shunter, "http", "--port", str(port))) as gateway,
    ):
        gateway.port = port
        worker.ready()
        gateway.ready()
        requests = [
            {"text": "quote air freight to Oslo", "conversation": "c"},
            {"text": "fix it", "topology": "FASTPATH"},
        ]
        reply = httpx.post(f"http://127.0.0.1:{port}/v1/requests?wait=100", json=requests, timeout=120, trust_env=False)
        assert [decision["scene"] for decision in reply.json()] == ["quoting", "code"]
        assert "Traceback" not in worker.log
    done = subprocess.run([*shunter, "publish", "--catalog", logistics.folder], capture_output=True, text=True)
    assert (done.returncode, "full install" in done.stderr) == (2, True), done.stderr
