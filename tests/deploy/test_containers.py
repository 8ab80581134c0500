"""What can be checked of the image, the Compose file and the manifests without a container engine or a cluster."""

import os
import re
import shlex
import tomllib

import pytest
import yaml

from shunter.serving.private_redis import PrivateRedis
from shunter.settings import Settings
from shunter.transport.connection import connect
from shunter.transport.keys import Keys
from shunter.transport.server_stats import server_warnings
from tests.deploy.programs import DEPLOY, ROOT, compose, output

DEFAULTS = {name: field.default for name, field in Settings.model_fields.items()}
DOCKERFILE = (DEPLOY / "Dockerfile").read_text()
SERVICES = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
KUSTOMIZATION = yaml.safe_load((DEPLOY / "kubernetes" / "kustomization.yaml").read_text())
MANIFESTS = {
    (manifest["kind"], manifest["metadata"]["name"]): manifest
    for name in KUSTOMIZATION["resources"]
    for manifest in yaml.safe_load_all((DEPLOY / "kubernetes" / name).read_text())
}


def pod(kind, name):
    return MANIFESTS[kind, name]["spec"]["template"]["spec"]


def arguments(kind, name):
    return pod(kind, name)["containers"][0]["args"]


def test_compose_accepts_the_file_and_takes_its_variables(tmp_path):
    chosen = {"WORKERS": "5", "CATALOG": str(tmp_path), "SHUNTER_LLM_MODEL": "small"}
    resolved = output(*compose(), "-f", DEPLOY / "compose.yaml", "config", env=os.environ | chosen)
    services = yaml.safe_load(resolved)["services"]
    assert int(services["worker"]["deploy"]["replicas"]) == 5
    assert services["worker"]["environment"]["SHUNTER_LLM_MODEL"] == "small"
    assert str(tmp_path) in str(services["publisher"]["volumes"])


def test_compose_passes_every_setting_of_the_llm_to_the_workers():
    wanted = {f"SHUNTER_{name.upper()}" for name in DEFAULTS if name.startswith("llm_")}
    assert wanted <= SERVICES["worker"]["environment"].keys()


def test_compose_publishes_ports_on_loopback_only():
    ports = [port for service in SERVICES.values() for port in service.get("ports", [])]
    assert [port.partition(":")[0] for port in ports] == ["127.0.0.1"] * 4


def test_everything_that_compose_mounts_or_the_image_copies_exists():
    mounts = re.findall(r"(\.\.?/[\w/]+)\}?:/", (DEPLOY / "compose.yaml").read_text())
    admitted = re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    assert len(mounts) == 5
    assert [path for path in [*map(DEPLOY.joinpath, mounts), *map(ROOT.joinpath, admitted)] if not path.exists()] == []
    assert set(re.findall(r"^COPY (\w\S*)", DOCKERFILE, re.MULTILINE)) <= set(admitted)


def test_the_image_runs_as_a_numbered_user_and_is_tagged_with_the_release():
    assert int(re.findall(r"^USER (.+)", DOCKERFILE, re.MULTILINE)[-1]) > 0
    release = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert KUSTOMIZATION["images"][0]["newTag"] == release
    assert f"-t shunter:{release} " in DOCKERFILE


def test_every_variable_that_deploy_names_is_a_setting():
    files = [DEPLOY / "Dockerfile", *DEPLOY.rglob("*.y*ml")]
    named = {name.lower() for file in files for name in re.findall(r"SHUNTER_(\w+)", file.read_text())}
    assert {"redis_url", "metrics_host"} <= named <= {*DEFAULTS, "webhook_secret", "broker_rabbit"}


@pytest.mark.parametrize(
    "command",
    [
        *(shlex.split(SERVICES[name]["command"]) for name in ("publisher", "worker", "learner", "gateway")),
        arguments("Job", "publisher"),
        arguments("StatefulSet", "learner"),
        arguments("Deployment", "worker"),
        arguments("Deployment", "gateway"),
    ],
)
def test_shunter_knows_each_containers_command(cli, command):
    assert cli(*command, "--help").code == 0


@pytest.mark.parametrize("command", [shlex.split(SERVICES["redis"]["command"]), arguments("StatefulSet", "redis")])
def test_redis_starts_with_its_flags_and_can_keep_the_delivery_promise(command):
    flags = dict(zip(command[1::2], command[2::2], strict=True))
    with PrivateRedis(*(f"{flag.removeprefix('--')} {value}" for flag, value in flags.items())) as server:
        url = server.url.replace("//", f"//:{flags.get('--requirepass', '')}@")
        with connect(Settings(redis_url=url)) as redis:
            assert server_warnings(redis) == []
            assert redis.info()["maxmemory"] > 0


def test_a_stopping_worker_has_longer_than_the_deadline():
    longest = max(DEFAULTS["deadline"], DEFAULTS["delivery_timeout"])
    assert pod("Deployment", "worker")["terminationGracePeriodSeconds"] > longest
    assert int(SERVICES["worker"]["stop_grace_period"].removesuffix("s")) > longest


def test_the_scaler_follows_the_length_of_the_request_stream():
    scaler = MANIFESTS["ScaledObject", "worker"]["spec"]
    [trigger] = scaler["triggers"]
    assert trigger["metadata"].keys() == {"address", "stream", "streamLength"}
    assert trigger["metadata"]["stream"] == Keys(DEFAULTS["prefix"]).requests
    assert trigger["metadata"]["address"].startswith(f"redis.{KUSTOMIZATION['namespace']}.")
    assert ("TriggerAuthentication", trigger["authenticationRef"]["name"]) in MANIFESTS
    assert ("Deployment", scaler["scaleTargetRef"]["name"]) in MANIFESTS
    assert scaler["minReplicaCount"] > 0
