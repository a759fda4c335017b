"""The alert rules and the Grafana dashboard, judged by the real promtool and Prometheus."""

import json
import re
import subprocess

import yaml
from support.chart import CHART
from support.node import ROOT
from support.peers import require

ALERTS = CHART / "files/alerts.yaml"
ALERT_TESTS = ROOT / "tests/alerts_test.yaml"
DASHBOARD = json.loads((CHART / "files/dashboard.json").read_text())


def promtool(*args):
    command = [require("promtool"), *args]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def rules():
    return yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]


def panel_queries():
    """By panel and query, with every variable set to All."""
    everything = {v["name"]: v.get("allValue") for v in DASHBOARD["templating"]["list"]}
    return {
        (panel["title"], target["refId"]): re.sub(
            r"\$(\w+)", lambda name: everything[name[1]], target["expr"]
        )
        for panel in DASHBOARD["panels"]
        for target in panel["targets"]
    }


def test_promtool_accepts_the_alerts_and_sees_each_one_fire():
    promtool("check", "rules", "--lint=all", "--lint-fatal", ALERTS)
    promtool("test", "rules", ALERT_TESTS)
    cases = [
        c for t in yaml.safe_load(ALERT_TESTS.read_text())["tests"] for c in t["alert_rule_test"]
    ]
    fired = {case["alertname"] for case in cases if "exp_alerts" in case}
    assert fired == {rule["alert"] for rule in rules()}


def test_the_panels_queries_parse(tmp_path):
    queries = panel_queries().values()
    records = [{"record": f"panel_{n}", "expr": query} for n, query in enumerate(queries)]
    (tmp_path / "rules.json").write_text(json.dumps({"groups": [{"name": "a", "rules": records}]}))
    promtool("check", "rules", tmp_path / "rules.json")
