"""The flags and formats of `gputally waste`. What it finds is tested elsewhere."""

import csv
import io
import re
from decimal import Decimal

import pytest
from support.wasteful_fleet import CONFIG, every_change, idle_pods
from test_output import HOSTILE, MARKUP, Page, columns, controls


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return every_change(tmp_path_factory.mktemp("waste"))


def test_json_has_the_four_figures_and_plain_names(gputally, tmp_path):
    result = gputally.json("waste", idle_pods(tmp_path, "chat"), "--price", "4")
    (finding,) = result["findings"]
    wanted = {"kind": "idle", "namespace": "chat", "workload": "chat", "idle_cost": "12.00"}
    assert finding | wanted == finding
    assert (finding["workload_kind"], finding["idle_gpu_hours"]) == ("StatefulSet", 3)
    total = result["total"]
    assert (total["idle_cost"], total["gpus_freed"], total["nodes_freed"]) == ("12.00", 1, 1)
    assert total["cash_saved_per_month"] == "2920.00"
    assert (result["currency"], result["simulated"]) == ("USD", False)
    assert result["window"]["complete"]


def test_without_a_price_money_is_unknown(gputally, tmp_path):
    metrics = idle_pods(tmp_path, "chat")
    result = gputally.json("waste", metrics)
    assert result["total"]["idle_cost"] is None
    assert result["total"]["cash_saved_per_month"] is None
    assert result["findings"][0]["idle_cost"] is None
    done = gputally.ok("waste", metrics)
    assert re.search(r"^Cash saved +unknown", done.stdout, re.MULTILINE)
    assert "--price" in done.stderr


def test_table_opens_with_the_four_figures_and_states_its_assumptions(gputally, source):
    table = gputally.ok("waste", *source, "--headroom", "25%", "--lora-overhead", "0.1").stdout
    names = [line.split("  ")[0] for line in table.splitlines()[:4]]
    assert names == ["Cost of idle time", "Cards freed", "Whole nodes freed", "Cash saved"]
    assert re.search(r"Headroom +25%", table)
    assert re.search(r"Multi-LoRA overhead +10%", table)
    assert "Hold-out" in table
    assert "secret-lab/secret-standby" in table
    assert max(map(columns, table.splitlines())) <= 100


def test_long_list_is_whole_and_its_detail_is_capped(gputally, tmp_path):
    metrics = idle_pods(tmp_path, *(f"pod-{number}" for number in range(30)))
    table = gputally.ok("waste", metrics).stdout
    assert len(re.findall(r"^ ?\d+ +idle ", table, re.MULTILINE)) == 30
    assert table.count("Evidence") == 20
    assert "top 20 of 30" in table
    texts = Page(gputally.ok("waste", metrics, "--format", "html").stdout).texts
    assert "Show 10 more findings" in texts
    assert all(any(f"pod-{n}/pod-{n}" in text for text in texts) for n in range(30))


def test_csv_columns_sum_to_the_totals(gputally, source):
    total = gputally.json("waste", *source)["total"]
    rows = list(
        csv.DictReader(io.StringIO(gputally.ok("waste", *source, "--format", "csv").stdout))
    )
    assert sum(Decimal(row["idle_cost"]) for row in rows) == Decimal(total["idle_cost"]) > 0
    assert sum(int(row["gpus_freed"]) for row in rows) == total["gpus_freed"] > 0


@pytest.mark.parametrize("typed", ["2%", "0.02", "2 %", "0,02", "2,0%"])
def test_share_is_a_percentage_or_a_fraction(gputally, tmp_path, typed):
    result = gputally.json("waste", idle_pods(tmp_path, "chat"), "--idle-below", typed)
    assert result["settings"]["idle_below"] == 0.02


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--idle-below", "1"], "Write 1% or 0.01"),
        (["--headroom", "20"], "Write 20% or 0.2"),
        (["--headroom", "100%"], "under 100%"),
        (["--lora-overhead", "lots"], "--lora-overhead"),
        (["--idle-below", "0"], "0.1%"),
        (["--idle-after", "60"], "a number and a unit"),
        (["--idle-after", "5s"], "1m or more"),
        (["--fail-on", "idle"], "incomplete, findings"),
        (["--mask", "--patches", "out"], "real names"),
    ],
)
def test_bad_flag_is_refused_before_anything_is_read(gputally, flags, said):
    done = gputally("waste", "no-such-file", *flags)
    assert done.returncode == 2
    assert said in done.stderr


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        ([], 0),
        (["--fail-on", "findings"], 3),
        (["--fail-on", "findings", "--idle-after", "4h", "--last", "2h"], 0),
        (["--fail-on", "incomplete"], 0),
        (["--fail-on", "incomplete", "--last", "1d"], 3),
        (["--fail-on", "findings", "--idle-after", "4h", "--last", "1d"], 0),
        (["--month", "2020-01"], 2),
    ],
)
def test_exit_status(gputally, tmp_path, flags, status):
    assert gputally("waste", idle_pods(tmp_path, "chat"), *flags).returncode == status


def test_snapshot_has_no_history(gputally):
    scrape = 'DCGM_FI_DEV_GPU_UTIL{UUID="GPU-1",gpu="0",namespace="a",pod="b"} 0\n'
    done = gputally("waste", "-", stdin=scrape)
    assert (done.returncode, done.stdout) == (2, "")
    assert "no history" in done.stderr
    assert "given back" not in gputally.ok("report", "-", "--format", "html", stdin=scrape).stdout


def test_only_the_warnings_that_matter_here_are_kept(gputally):
    bill = " ".join(gputally.json("demo")["warnings"])
    waste = " ".join(gputally.json("demo", "--waste")["warnings"])
    assert "No team rule" in bill
    assert "No team rule" not in waste
    assert "--basis max" not in waste
    assert "Nothing reported on the cards" in waste


@pytest.mark.parametrize(
    ("flags", "shown"), [([], True), (["--no-waste"], False), (["-n", "secret-lab"], False)]
)
def test_page_of_a_whole_bill_has_the_plan(gputally, source, flags, shown):
    texts = Page(gputally.ok("report", *source, "--format", "html", *flags).stdout).texts
    assert ("What could be given back" in texts) == shown
    assert ("The nodes, before and after" in texts) == shown


def test_picture_has_every_card_twice_and_marks_the_freed_nodes(gputally):
    flags = ("demo", "--scenario", "fine-tunes", "--waste")
    result = gputally.json(*flags)
    html = gputally.ok(*flags, "--format", "html").stdout
    picture = html[html.index('class="sides') : html.index("</figure>")]
    assert picture.count("<i ") == 2 * result["gpus"]
    assert picture.count("<b>Freed</b>") == result["total"]["nodes_freed"] > 0
    assert result["simulated"]
    assert "Simulated" in Page(html).texts


@pytest.mark.parametrize("case", HOSTILE)
def test_names_stay_text(gputally, tmp_path, case):
    metrics = idle_pods(tmp_path, HOSTILE[case])
    table = gputally.ok("waste", metrics).stdout
    assert max(map(columns, table.splitlines())) <= 100
    assert controls(table) == {"\n"}
    result = gputally.json("waste", metrics, "--patches", tmp_path / "out")
    (finding,) = result["findings"]
    assert finding["workload"] == HOSTILE[case]
    assert "not a valid Kubernetes name" in finding["patches_omitted"][0]
    assert list((tmp_path / "out").iterdir()) == []
    if case in MARKUP:
        hostile = Page(gputally.ok("waste", metrics, "--format", "html").stdout)
        plain = Page(gputally.ok("waste", idle_pods(tmp_path, "a"), "--format", "html").stdout)
        assert hostile.shape == plain.shape


@pytest.fixture
def key(monkeypatch):
    monkeypatch.setenv("GPUTALLY_MASK_KEY", "a key for these tests only")


@pytest.mark.usefixtures("key")
def test_mask_keeps_the_findings_and_hides_every_name(gputally, source):
    def outline(result):
        fields = ("kind", "role", "gpus_freed", "cost", "confidence")
        return sorted(str([one[field] for field in fields]) for one in result["findings"])

    clear, masked = (gputally.json("waste", *source, *flags) for flags in ([], ["--mask"]))
    assert masked["total"] == clear["total"]
    assert outline(masked) == outline(clear)
    assert len(masked["exempt"]) == 1
    for command, form in [*(("waste", f) for f in ("table", "json", "html")), ("report", "html")]:
        done = gputally.ok(command, *source, "--mask", "--format", form)
        assert "secret" not in done.stdout + done.stderr


@pytest.mark.usefixtures("key")
def test_mask_warns_of_a_glob_that_it_cannot_match(gputally, source, tmp_path):
    config = tmp_path / "gputally.yaml"
    config.write_text(CONFIG.replace("secret-sales/*", "secret-s*/secret-tune-*"))
    done = gputally.ok("waste", source[0], "--config", config, "--mask")
    assert "glob matches nothing" in done.stderr
    assert "secret" not in done.stdout + done.stderr
