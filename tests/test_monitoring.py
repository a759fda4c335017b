"""The alert rules and the Grafana dashboard, judged by the real promtool and Prometheus."""

import json
import math
import re
import subprocess
from collections import namedtuple
from functools import partial
from urllib.parse import urlencode

import pytest
import yaml
from support.chart import CHART, Container, contents, on_loopback, only, render
from support.node import ROOT
from support.peers import call, require, scraping_prometheus
from support.server import eventually

ALERTS = CHART / "files/alerts.yaml"
ALERT_TESTS = ROOT / "tests/alerts_test.yaml"
DASHBOARD = json.loads((CHART / "files/dashboard.json").read_text())

Scraped = namedtuple("Scraped", ["query", "served"])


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


@pytest.fixture(scope="module")
def scraped(tmp_path_factory):
    """The chart's demo, scraped as its ServiceMonitor asks, as if it were two replicas."""
    objects = render(demo=True, server=on_loopback(), serviceMonitor={"enabled": True})
    (endpoint,) = only(objects, "ServiceMonitor")["spec"]["endpoints"]
    source = endpoint["authorization"]["credentials"]
    token = contents(only(objects, "Secret", source["name"]))[source["key"]]
    job = {
        "metrics_path": endpoint["path"],
        "scheme": endpoint["scheme"],
        "honor_labels": endpoint["honorLabels"],
        "authorization": {"credentials": token},
        "scrape_interval": "1s",
    }
    container = Container.of(only(objects, "Deployment"), objects, tmp_path_factory.mktemp("pod"))
    with container.serving() as server:
        # The labels that the Prometheus Operator gives a target.
        replicas = [
            {"targets": [f"127.0.0.1:{server.port}"], "labels": {"namespace": "costs", "pod": pod}}
            for pod in ("server-a", "server-b")
        ]
        for replica in replicas:
            replica["labels"]["instance"] = replica["labels"]["pod"]
        with scraping_prometheus(replicas, **job) as url:

            def query(expression):
                reply = call(f"{url}/api/v1/query", urlencode({"query": expression}).encode())
                rows = json.loads(reply)["data"]["result"]
                return [(row["metric"], float(row["value"][1])) for row in rows]

            eventually(lambda: len(query("count_over_time(gputally_build_info[1m]) > 1")) == 2)
            yield Scraped(query, partial(server.metric, token=token))


def test_every_panel_shows_something_of_the_demo(scraped):
    for name, expression in panel_queries().items():
        # Nobody trespasses in the demo, so holders stand in.
        rows = scraped.query(expression) or scraped.query(expression.replace("trespass", "held"))
        values = [value for _, value in rows]
        assert values, name
        assert all(map(math.isfinite, values)), name


@pytest.mark.parametrize(
    ("panel", "metric"),
    [
        ("Cards", "cards"),
        ("Cards by use", "cards"),
        ("Cost per hour", "cost_per_hour"),
        ("Cost per hour by model", "cost_per_hour"),
        ("Cards by team", "pod_cards"),
        ("Cost per hour by team", "pod_cost_per_hour"),
        ("Workloads", "pod_cards"),
        ("Budgets this month", "team_budget"),
    ],
)
def test_two_servers_are_counted_once(scraped, panel, metric):
    shown = sum(value for _, value in scraped.query(panel_queries()[panel, "A"]))
    assert shown == pytest.approx(sum(value for _, value in scraped.served(metric)))


def test_namespaces_are_the_holders_and_not_the_servers(scraped):
    shown = {labels["namespace"] for labels, _ in scraped.query(panel_queries()["Workloads", "A"])}
    assert shown == {labels["namespace"] for labels, _ in scraped.served("pod_cards")}


def test_the_alerts_and_variables_name_only_what_the_server_has(scraped):
    variables = [variable["query"] for variable in DASHBOARD["templating"]["list"]]
    text = " ".join([*variables, *(rule["expr"] for rule in rules())])
    for metric in set(re.findall(r"gputally_\w+", text)):
        assert scraped.query(metric), metric
    # The demo's clock stands still, so its data is taken as fresh.
    (idle,) = [rule["expr"] for rule in rules() if rule["alert"] == "GputallyIdleCards"]
    alerted = scraped.query(idle.replace("time()", "0"))
    assert sorted(map(str, alerted)) == sorted(
        map(str, scraped.query(panel_queries()["Idle now", "A"]))
    )
