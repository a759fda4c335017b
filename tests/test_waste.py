"""What `waste` finds in small made-up clusters, and what it must leave alone."""

import re
from decimal import Decimal

import pytest
from support import peers
from support.ledgers import window
from support.scrapes import START, save
from support.workloads import ENGINES, H100, Workload, card_lines, during, line, quiet, steady

MINUTES = 360
WINDOW = window(START, START + 60 * MINUTES)
PRICE = "prices: 4\n"
BY_THE_MONTH = "prices: {per_gpu_month: 2400}\n"


def models(*names, weights="70GB", base=None):
    entries = [
        f"- {{workload: shop/{name}, base: {base or name}, weights: {weights}, capacity: 10}}\n"
        for name in names
    ]
    return "models:\n" + "".join(entries)


def job(name, busy, **options):
    return Workload(name, busy, kind="Job", engine=None, **options)


def replicas(first, count):
    return [[card] for card in range(first, first + count)]


def of_kind(report, kind):
    return [finding for finding in report["findings"] if finding["kind"] == kind]


def kinds(report):
    return {finding["kind"] for finding in report["findings"]}


def idle_hours(report):
    found = of_kind(report, "idle")
    hours = {finding["workload"]: round(finding["idle_gpu_hours"], 4) for finding in found}
    assert len(hours) == len(found)
    return hours


def assert_adds_up(report):
    findings, total = report["findings"], report["total"]
    assert total["gpus_freed"] == sum(finding["gpus_freed"] for finding in findings)
    assert Decimal(total["idle_cost"]) == sum(Decimal(each["idle_cost"]) for each in findings)


@pytest.fixture
def waste(gputally, tmp_path):
    def run(*parts, config=PRICE, flags=(), outage=()):
        minutes = [minute for minute in range(MINUTES + 1) if minute not in outage]
        lines = [part.lines(minutes) if isinstance(part, Workload) else part for part in parts]
        file = save(tmp_path / "metrics.om", *lines)
        (tmp_path / "gputally.yaml").write_text(config)
        settings = ["--config", tmp_path / "gputally.yaml", *WINDOW, *flags]
        report = gputally.json("waste", file, *settings)
        assert_adds_up(report)
        return report

    return run


@pytest.mark.parametrize("engine", [*ENGINES, None])
def test_idle_hours_are_those_of_the_long_runs(waste, engine):
    load = quiet((30, 120), (150, 170), (200, 260))
    report = waste(Workload("chat", load, replicas(0, 2), engine=engine))
    (finding,) = of_kind(report, "idle")
    assert (finding["namespace"], finding["workload"]) == ("shop", "chat")
    assert (finding["idle_gpu_hours"], finding["idle_cost"]) == (pytest.approx(5), "20.00")
    assert finding["gpus_freed"] == 0  # Both cards are needed at the peak.


@pytest.mark.parametrize("engine", ENGINES)
def test_requests_count_before_the_cards_signal(waste, engine):
    polling = Workload("polling", steady(0), [[0]], engine=engine, busy=steady(0.3))
    light = Workload("light", steady(0.002), [[1]], engine=engine, busy=steady(0))
    assert idle_hours(waste(polling, light)) == {"polling": 6}


@pytest.mark.parametrize(
    "path",
    [
        "kubeai/vllm-2024-08.metrics.txt",
        "sglang-docs/sglang.metrics.txt",
        "llama-server-b9222/metrics.txt",
    ],
)
def test_a_real_engines_page_is_understood(waste, shared, path):
    """The page is repeated with its counters stopped from minute 60 to 180, on a busy card."""
    server = Workload("chat", steady(0.7), engine=None)
    text = (shared / "data" / path).read_text()
    lines = []
    for metric, labels, value in re.findall(r"^(\w+:\w+)(\{.*\})? (\S+)$", text, re.MULTILINE):
        own = dict(re.findall(r'(\w+)="([^"]*)"', labels)) | server.pod(0)
        counts = metric.endswith(("_total", "_count", "_sum", "_bucket"))
        for minute in range(MINUTES + 1):
            served = min(minute, 60) + max(minute - 180, 0)
            factor = 1 + served if counts else not 60 <= minute <= 180
            lines.append(line(metric, own, float(value) * factor, minute))
    assert idle_hours(waste(server, lines)) == {"chat": 2}


def test_the_limits_of_idleness_can_be_set(waste):
    short = Workload("short", quiet((60, 90)), [[0]])
    faint = Workload("faint", during((0, 120), level=0.03, otherwise=0.7), [[1]], engine=None)
    assert idle_hours(waste(short, faint)) == {}
    flags = ["--idle-after", "30m", "--idle-below", "5%"]
    assert idle_hours(waste(short, faint, flags=flags)) == {"short": 0.5, "faint": 2}


def test_a_workload_that_is_gone_was_idle_and_frees_nothing(waste):
    gone = Workload("gone", steady(0), [[0]], engine=None, life=range(120))
    heir = Workload("heir", steady(0.7), [[0]], life=range(120, MINUTES + 1))
    report = waste(gone, heir)
    assert idle_hours(report) == {"gone": 2}
    assert report["total"]["gpus_freed"] == 0


def test_a_pod_without_an_owner_is_its_own_workload(waste):
    pods = [Workload(f"shell-{n}", steady(0), [[n]], kind=None, engine=None) for n in range(2)]
    assert idle_hours(waste(*pods)) == {"shell-0": 6, "shell-1": 6}


def test_a_stopped_job_is_stalled_and_idle(waste):
    report = waste(job("train", during((0, 120), level=0.95, otherwise=0), cards=[[0, 1]]))
    assert [finding["workload"] for finding in of_kind(report, "stalled")] == ["train"]
    assert idle_hours(report) == {"train": 8}
    assert report["total"]["idle_cost"] == "32.00"
    assert report["total"]["gpus_freed"] <= 2


def test_a_job_on_one_of_its_four_cards_can_ask_for_fewer(waste):
    report = waste(job("train", steady(0.95), cards=[[0, 1, 2, 3]], dead_cards=[1, 2, 3]))
    assert kinds(report) == {"stalled"}
    assert report["total"]["gpus_freed"] == 3


def test_quiet_replicas_are_low_traffic(waste):
    chat = Workload("chat", during((60, 70), level=0.1, otherwise=0.02), replicas(0, 4))
    report = waste(chat, config=PRICE + models("chat"))
    assert kinds(report) == {"low-traffic"}
    assert report["total"]["gpus_freed"] == 3


def test_a_standing_queue_is_not_low_traffic(waste):
    """Few requests finish, but only because each is long."""
    chat = Workload("chat", steady(0.1), replicas(0, 4), busy=steady(1), waiting=50)
    assert waste(chat, config=PRICE + models("chat"))["findings"] == []


def small_pair(first_peak, second_peak):
    """Each takes most of a card at its peak, and under half of its memory."""
    return [
        Workload(
            name,
            during(peak, level=0.7, otherwise=0.02),
            [[card]],
            memory_mib=steady(30_000),
        )
        for card, (name, peak) in enumerate([("day", first_peak), ("night", second_peak)])
    ]


def test_services_that_peak_apart_can_share_a_card(waste):
    config = PRICE + models("day", "night", weights="16GB")
    report = waste(*small_pair((60, 90), (240, 270)), config=config)
    assert "low-traffic" in kinds(report)
    assert report["total"]["gpus_freed"] == 1


def test_services_that_peak_together_keep_their_cards(waste):
    config = PRICE + models("day", "night", weights="16GB")
    assert waste(*small_pair((60, 90), (60, 90)), config=config)["findings"] == []


def test_preallocated_memory_is_not_need(waste):
    config = PRICE + models("small", weights="3GB")
    report = waste(Workload("small", steady(0.05), cache_use=0.2), config=config)
    assert kinds(report) == {"oversized"}


def test_a_full_cache_is_need(waste):
    config = PRICE + models("small", weights="3GB")
    assert waste(Workload("small", steady(0.05), cache_use=19), config=config)["findings"] == []


def test_fine_tunes_of_one_base_can_share_a_pool(waste):
    tunes = [Workload(name, steady(0.1), [[card]]) for card, name in enumerate("abc")]
    report = waste(*tunes, config=PRICE + models(*"abc", base="llama"))
    assert [finding["gpus_freed"] for finding in of_kind(report, "duplicate-base")] == [2]
    assert "duplicate-base" not in kinds(waste(*tunes, config=PRICE + models(*"abc")))


def test_labels_can_describe_a_model(waste):
    model = {"base": "llama", "weights": "70GB", "capacity": "10"}
    labels = {f"gputally_io_{key}": value for key, value in model.items()}
    tunes = [Workload(f"tune-{n}", steady(0.1), [[n]], labels=labels) for n in range(3)]
    assert [finding["gpus_freed"] for finding in of_kind(waste(*tunes), "duplicate-base")] == [2]


def test_a_busy_card_that_does_little_is_hollow(waste):
    report = waste(job("spin", steady(0.98), efficiency=0.05))
    assert kinds(report) == {"hollow"}
    assert report["total"]["gpus_freed"] == 0


def test_lines_of_the_bill_are_findings(waste):
    free = card_lines(8, range(MINUTES + 1))
    report = waste(Workload("chat", steady(0.7)), free, config=PRICE + "teams: {a: elsewhere}")
    assert kinds(report) == {"unowned", "free"}
    assert (report["total"]["idle_cost"], report["total"]["nodes_freed"]) == ("0.00", 1)


def test_a_pod_that_was_never_given_its_card_is_trespass(waste):
    card = {"gpu_uuid": "GPU-0", "gpu": 0, "hostname": "node-0", "gpu_model": H100}
    pod = {"namespace": "lab", "pod": "stray", "uid": "u-1", "node": "node-0"}
    readings = [
        ("gputally_gpu_memory_used_bytes", card, 20e9),
        ("gputally_gpu_memory_free_bytes", card, 60e9),
        ("gputally_gpu_replicas", card, 1),
        ("gputally_gpu_assignments_known", card, 1),
        ("gputally_gpu_processes_known", card, 1),
        ("gputally_gpu_pod_memory_bytes", card | {"holder_pod_uid": "u-1"}, 20e9),
        ("kube_pod_info", pod, 1),
    ]
    lines = [line(*reading, minute) for reading in readings for minute in range(MINUTES + 1)]
    (finding,) = of_kind(waste(lines), "trespass")
    assert (finding["namespace"], finding["workload"]) == ("lab", "stray")


LOADING = {"busy": quiet((0, 70)), "memory_mib": lambda minute: min(1000 * minute, 73_400)}
NEAR_MISSES = {
    "59 minutes without a request": Workload("chat", quiet((60, 119))),
    "59 minutes on a quiet card": Workload("chat", quiet((60, 119)), engine=None),
    "one request between two quiet spells": Workload(
        "chat", lambda minute: 1 / 600 if minute == 110 else quiet((60, 160))(minute)
    ),
    "an engine that is not scraped": Workload("chat", steady(0.7), engine_down=range(60, 180)),
    "an engine's outage in a quiet spell": Workload(
        "chat", quiet((60, 150)), busy=steady(0.7), engine_down=range(90, 120)
    ),
    "a counter reset": Workload("chat", steady(0.7), restarts=[100]),
    "a counter that stays below its old value": Workload("chat", steady(0.7), restarts=[250]),
    "a model still loading": Workload("chat", quiet((0, 70)), engine_from=70, **LOADING),
    "a checkpoint pause": job("train", during((100, 115), (220, 235), level=0, otherwise=0.95)),
}


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_a_near_miss_is_no_finding(waste, name):
    assert waste(NEAR_MISSES[name])["findings"] == []


@pytest.mark.parametrize("engine", ["vllm", None])
def test_a_scrape_outage_is_not_idleness(waste, engine):
    chat = Workload("chat", quiet((60, 220)), engine=engine)
    assert waste(chat, outage=range(100, 180))["findings"] == []


def test_a_label_overrides_the_guessed_role(waste):
    stops = during((0, 120), level=0.95, otherwise=0)
    server = job("server", stops, labels={"gputally_io_role": "inference"})
    trainer = Workload(
        "trainer", stops, [[1]], engine=None, labels={"gputally_io_role": "training"}
    )
    stalled = of_kind(waste(server, trainer), "stalled")
    assert [finding["workload"] for finding in stalled] == ["trainer"]


@pytest.mark.parametrize(("value", "hours"), [("true", {}), ("false", {"standby": 6})])
def test_a_label_exempts_a_warm_standby(waste, value, hours):
    report = waste(Workload("standby", steady(0), labels={"gputally_io_exempt": value}))
    assert idle_hours(report) == hours
    assert report["total"]["gpus_freed"] == len(hours)


def test_no_card_is_saved_twice(waste):
    """Each is idle, quiet, too small for its cards and a fine-tune of one base, all at once."""
    load = during((0, 120), level=0, otherwise=0.02)
    tunes = [Workload(name, load, replicas(2 * n, 2)) for n, name in enumerate("abc")]
    unused = Workload("d", steady(0), replicas(6, 2))
    report = waste(*tunes, unused, config=PRICE + models(*"abcd", weights="3GB", base="llama"))
    assert idle_hours(report) == {"a": 4, "b": 4, "c": 4, "d": 12}
    assert (report["total"]["gpus_freed"], report["total"]["nodes_freed"]) == (7, 0)


@pytest.mark.parametrize(
    ("config", "cash"),
    [
        (BY_THE_MONTH, "19200.00"),
        ("prices: {per_gpu_month: 2400, committed: true}", "0.00"),
        ("prices: {purchase_per_gpu: 30000, purchased: 2026-01-01, months: 36}", "0.00"),
    ],
)
def test_only_a_rented_node_saves_cash(waste, config, cash):
    """Half of each node is idle, so one is freed only by repacking."""
    busy = Workload("busy", steady(0.75), replicas(0, 4) + replicas(8, 4))
    unused = Workload("unused", steady(0), replicas(4, 4) + replicas(12, 4))
    total = waste(busy, unused, config=config)["total"]
    assert (total["gpus_freed"], total["nodes_freed"]) == (8, 1)
    assert total["cash_saved_per_month"] == cash
    assert Decimal(total["idle_cost"]) > 0


def test_every_source_gives_the_same_findings(gputally, tmp_path):
    workloads = [
        Workload(f"idle-{n}", quiet((50, 200)), [[n]], engine=engine, restarts=[230])
        for n, engine in enumerate(ENGINES)
    ]
    workloads += [
        Workload("a", steady(0.05), replicas(4, 2)),
        Workload("b", steady(0.05), replicas(6, 2), labels={"gputally_io_base": "llama"}),
        Workload("standby", steady(0), [[8]], labels={"gputally_io_exempt": "true"}),
        job("train", steady(0.9), cards=[[9, 10, 11, 12]], dead_cards=[10, 11, 12]),
        # Its profile is fetched only because it is very busy.
        job("spin", steady(0.98), cards=[[13]], efficiency=0.05, life=range(70, 200)),
    ]
    file = save(tmp_path / "metrics.om", *(one.lines(range(MINUTES + 1)) for one in workloads))
    config, ledger = tmp_path / "gputally.yaml", tmp_path / "gpus.db"
    config.write_text(PRICE + models("a", "b", base="llama"))

    def found(*source):
        report = gputally.json("waste", *source, "--config", config, *WINDOW)
        return {"findings": report["findings"], "total": report["total"]}

    from_file = found(file)
    assert kinds(from_file) >= {"idle", "duplicate-base", "stalled", "hollow"}
    gputally.ok("collect", file, "--ledger", ledger, *WINDOW)
    assert found("--ledger", ledger) == from_file
    with peers.prometheus([file]) as url:
        for protocol in ["remote-read", "json"]:
            assert found("--prometheus", url, "--protocol", protocol) == from_file


def test_the_fine_tunes_fit_on_five_nodes(gputally, tmp_path):
    gputally.ok("demo", "--scenario", "fine-tunes", "--write", tmp_path)
    report = gputally.json(
        "waste", tmp_path / "metrics.om.gz", "--config", tmp_path / "gputally.yaml"
    )
    assert_adds_up(report)
    total = report["total"]
    assert "duplicate-base" in kinds(report)
    assert total["gpus_freed"] >= 8 * total["nodes_freed"] >= 24
    assert Decimal(total["cash_saved_per_month"]) == 8 * 2400 * total["nodes_freed"]
    # The mean load alone fills 21.5 cards, and the daily peak 26.
    assert 64 - total["gpus_freed"] > 26
    assert report["replays"]
    for replay in report["replays"]:
        assert replay["minutes"] == pytest.approx(14 * 24 * 60, abs=5)
        assert replay["minutes_over_capacity"] == 0
