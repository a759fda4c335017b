"""The flags of `report`, `explain` and `demo`, and what they say of bad input."""

import gzip
import json
import shutil
import subprocess
from decimal import Decimal

import pytest
from support import peers
from support.cases import hours_by_party
from support.scrapes import FIRST_HOUR, card, save, series


@pytest.fixture
def two_cards(tmp_path):
    return save(tmp_path / "two.om", card(0, namespace="search", pod="ranker"), card(1, busy=0))


def test_one_card_for_one_hour_costs_the_price_given(gputally, two_cards):
    bill = gputally.json("report", "--price", "L4=0.81", two_cards)
    assert [(row["kind"], row["cost"]) for row in bill["rows"]] == [
        ("held", "0.81"),
        ("free", "0.81"),
    ]


def test_without_a_price_there_are_hours_and_advice(gputally, two_cards):
    done = gputally.ok("report", two_cards, "--format", "json")
    assert json.loads(done.stdout)["total"]["cost"] is None
    assert "--price" in done.stderr


def test_a_half_covered_window_leads_the_output_and_can_fail(gputally, two_cards):
    window = ["--start", "2026-10-05", "--end", "2026-10-05 02:00"]
    assert gputally.ok("report", two_cards, *window).stdout.startswith("INCOMPLETE")
    assert gputally("report", two_cards, *window, "--fail-on", "incomplete").returncode == 3
    assert gputally("report", two_cards, *FIRST_HOUR, "--fail-on", "incomplete").returncode == 0


def test_an_empty_window_is_no_bill_of_zero(gputally, two_cards):
    done = gputally("report", two_cards, "--month", "2026-09")
    assert (done.returncode, done.stdout) == (2, "")
    assert "two.om" in done.stderr
    assert "2026-10-05T00:00:00Z" in done.stderr


def test_last_counts_back_from_the_end_of_files(gputally, two_cards):
    window = gputally.json("report", two_cards, "--last", "15m")["window"]
    assert (window["start"], window["end"]) == ("2026-10-05T00:45:00Z", "2026-10-05T01:00:00Z")


def test_days_end_at_local_midnight(gputally, tmp_path):
    file = save(tmp_path / "day.om", card(minutes=range(0, 1441, 2), namespace="a", pod="p"))
    bill = gputally.json("report", file, "--by", "day", "--timezone", "Asia/Kolkata")
    assert hours_by_party(bill) == {"2026-10-05": 18.5, "2026-10-06": 5.5}


def test_clusters_keep_their_cards_apart(gputally, tmp_path):
    file = save(tmp_path / "both.om", card(busy=0), card(busy=0, cluster="west"))
    bill = gputally.json("report", file, "--cluster", "east", "--by", "cluster")
    assert {row["key"]["cluster"]: row["gpu_hours"] for row in bill["rows"]} == {
        "east": 1,
        "west": 1,
    }


def test_a_snapshot_takes_the_newest_scrape_whatever_the_window(gputally):
    text = "".join(
        f'DCGM_FI_DEV_GPU_UTIL{{UUID="x",namespace="a",pod="{pod}"}} 40 {time}\n'
        for pod, time in [("old", 1791158400000), ("new", 1791158430000)]
    )
    bill = gputally.json("report", "-", "--by", "pod", "--month", "2020-01", stdin=text)
    assert bill["window"]["snapshot"]
    assert hours_by_party(bill) == {"new": 1}
    assert bill["total"]["busy_gpu_hours"] == 0.4


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["--start", "05/10/2026"], "day/month"),
        (["--month", "2026-13"], "--month"),
        (["--month", "2026-10", "--last", "1h"], "--month"),
        (["--start", "2026-10-06", "--end", "2026-10-05"], "empty"),
        (["--start", "1970-01-02"], "ten years"),
        (["--last", "7"], "--last"),
        (["--timezone", "Berlin"], "--timezone"),
        (["--by", "teem"], "teem"),
        (["--basis", "compute"], "--basis"),
        (["--price", "cheap"], "cheap"),
        (["--config", "missing.yaml"], "missing.yaml"),
        (["--prometheus", "http://127.0.0.1:1"], "--prometheus"),
        (["--colour"], "--colour"),
    ],
)
def test_wrong_usage_is_named(gputally, two_cards, args, said):
    done = gputally("report", two_cards, *args)
    assert (done.returncode, done.stdout) == (2, "")
    assert said in done.stderr


def test_a_file_of_other_metrics_says_what_is_needed(gputally, tmp_path):
    done = gputally("report", save(tmp_path / "cpu.om", series("node_load1", cpu="0")))
    assert done.returncode == 2
    assert "DCGM_FI_DEV_GPU_UTIL" in done.stderr


def test_a_failed_run_leaves_the_output_file_alone(gputally, tmp_path):
    output = tmp_path / "bill.csv"
    output.write_text("last month")
    assert gputally("report", tmp_path / "missing.om", "--output", output).returncode == 2
    assert output.read_text() == "last month"


def test_the_saved_demo_gives_the_demos_bill(gputally, demo_folder):
    saved = [demo_folder / "metrics.om.gz", "--config", demo_folder / "gputally.yaml"]
    bill = gputally.json("demo", "--by", "team,workload")
    assert bill["simulated"]
    assert {row["kind"] for row in bill["rows"]} >= {"held", "free", "unknown", "unattributed"}
    assert sum(Decimal(row["cost"]) for row in bill["rows"]) == Decimal(bill["total"]["cost"])
    assert gputally.json("report", *saved, "--by", "team,workload") == bill


def test_an_explanation_adds_up_to_its_line(gputally, demo_folder):
    saved = [demo_folder / "metrics.om.gz", "--config", demo_folder / "gputally.yaml"]
    line = gputally.json("report", *saved, "--namespace", "search")["total"]
    explained = gputally.json("explain", "search", *saved)["total"]
    assert (explained["cost"], explained["gpu_hours"]) == (line["cost"], line["gpu_hours"])


@pytest.fixture(scope="module")
def demo_server(demo_folder, tmp_path_factory):
    plain = tmp_path_factory.mktemp("plain") / "metrics.om"
    with gzip.open(demo_folder / "metrics.om.gz") as packed, plain.open("wb") as out:
        shutil.copyfileobj(packed, out)
    with peers.prometheus([plain]) as url:
        plain.unlink()
        yield url


@pytest.mark.parametrize("protocol", ["remote-read", "json"])
def test_prometheus_gives_the_demos_bill(gputally, demo_folder, demo_server, protocol):
    flags = ["--by", "team,workload,node", "--start", "2026-10-05", "--end", "2026-10-12"]
    source = ["--prometheus", demo_server, "--protocol", protocol]
    served = gputally.json("report", *source, "--config", demo_folder / "gputally.yaml", *flags)
    assert served | {"simulated": True} == gputally.json("demo", *flags)


def test_memory_does_not_grow_with_the_window(gputally, demo_server):
    def peak_kib(last):
        report = ["report", "--prometheus", demo_server, "--end", "2026-10-12", "--last", last]
        command = [peers.require("time"), "-f", "%M", gputally.path, *report]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        return int(done.stderr.splitlines()[-1])

    assert peak_kib("160h") < 2 * peak_kib("16h")
