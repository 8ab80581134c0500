import os
import shutil
import subprocess

import pytest

from shunter.catalog.samples import create_catalog
from shunter.serving.private_redis import free_port
from tests.docs.pages import ROOT

pytestmark = pytest.mark.slow

SECRET = "whsec_bWFkZS11cC1mb3ItdGhpcy10ZXN0LW9ubHk="


@pytest.mark.skipif(not shutil.which("node") and not os.environ.get("CI"), reason="Node.js is not installed")
def test_the_example_producer_and_agent_finish_a_plan_without_redis(tmp_path, start_gateway, start_worker):
    shutil.copytree(ROOT / "examples", tmp_path, dirs_exist_ok=True)
    install = ["npm", "install", "--prefix", tmp_path, "--no-package-lock", "--no-audit", "--ignore-scripts"]
    subprocess.run([*install, "standardwebhooks"], check=True, timeout=300)
    port = free_port()
    create_catalog(tmp_path / "desk", "logistics")
    with (tmp_path / "desk/scenes/quoting.yaml").open("a") as scene:
        scene.write(f"deliver: http\nurl: http://127.0.0.1:{port}/\nreports: true\n")
    http = start_gateway(http_token="made-up")
    env = {"GATEWAY": str(http.base_url), "SHUNTER_HTTP_TOKEN": "made-up", "SHUNTER_WEBHOOK_SECRET": SECRET}
    options = {"cwd": tmp_path, "env": os.environ | env}

    with subprocess.Popen(["node", "webhook_agent.mjs", str(port)], **options) as agent:
        try:
            start_worker(tmp_path / "desk", SHUNTER_WEBHOOK_SECRET=SECRET)
            printed = subprocess.check_output(["node", "http_producer.mjs", "quote air freight to Oslo"], **options)
            id, scene = printed.decode().split()
            plan = http.get(f"/v1/plans/{id}?wait=30", headers={"Authorization": "Bearer made-up"}).json()
        finally:
            agent.kill()
    assert (scene, plan["status"], plan["spent"]["calls"]) == ("quoting", "done", 1)
