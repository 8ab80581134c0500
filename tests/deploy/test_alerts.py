import re
from pathlib import Path

import yaml

from tests.deploy.programs import DEPLOY, output, program

CASES = Path(__file__).with_name("alert_cases.yml")
GROUPS = yaml.safe_load((DEPLOY / "prometheus" / "alerts.yml").read_text())["groups"]
ALERTS = {rule["alert"]: rule for group in GROUPS for rule in group["rules"]}


def test_prometheus_accepts_its_configuration_and_loads_every_rule():
    report = output(program("promtool"), "check", "config", DEPLOY / "prometheus" / "prometheus.yml")
    assert f"{len(ALERTS)} rules found" in report


def test_alerts_fire_on_their_faults_and_not_on_near_misses():
    assert "SUCCESS" in output(program("promtool"), "test", "rules", CASES)


def test_every_alert_has_a_case_a_summary_and_a_line_on_what_to_do():
    assert set(re.findall(r"\bShunter[A-Z]\w+", CASES.read_text())) == set(ALERTS)
    assert all(rule["annotations"]["summary"] and rule["annotations"]["action"] for rule in ALERTS.values())
