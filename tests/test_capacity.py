"""What `capacity` concludes about small made-up clusters."""

import json

import pytest
from support.ledgers import window
from support.scrapes import START, save
from support.workloads import Workload, card_lines, during, line, steady

DAY = 1440
SCRAPES = range(0, DAY + 1, 5)
HEADER = "name,gpus,ready,runtime,deadline\n"


def service(load, replicas=4, **options):
    return Workload("chat", load, [[card] for card in range(replicas)], **options)


def job(name, cards, **options):
    return Workload(name, steady(0.9), [cards], kind="Job", engine=None, **options)


def free(*cards, scrapes=SCRAPES):
    return [one for card in cards for one in card_lines(card, scrapes)]


def waiting(name, gpus, minutes):
    pod = {"namespace": "shop", "pod": name, "node": ""}
    ask = pod | {"container": "main", "resource": "nvidia_com_gpu"}
    return [
        line(metric, labels, value, minute)
        for metric, labels, value in [
            ("kube_pod_info", pod, 1),
            ("kube_pod_container_resource_requests", ask, gpus),
        ]
        for minute in SCRAPES
        if minute in minutes
    ]


@pytest.fixture
def cluster(tmp_path):
    """The arguments for `capacity` on some workloads and lines."""

    def arguments(*parts, scrapes=SCRAPES):
        lines = [part.lines(scrapes) if isinstance(part, Workload) else part for part in parts]
        file = save(tmp_path / "metrics.om", *lines)
        return ["capacity", file, "--price", "2", *window(START, START + 60 * scrapes[-1])]

    return arguments


@pytest.fixture
def load_test(tmp_path):
    def saved(rate, binding="ttft.p90=200ms", **more):
        result = {"sustainable_rate": rate, "binding_objective": binding, "model": "chat", **more}
        (tmp_path / "result.json").write_text(json.dumps(result))
        return tmp_path / "result.json"

    return saved


@pytest.fixture
def jobs(tmp_path):
    def saved(*rows, header=HEADER):
        (tmp_path / "jobs.csv").write_text(header + "".join(row + "\n" for row in rows))
        return ["--jobs", tmp_path / "jobs.csv"]

    return saved


def test_traffic_above_tested_capacity_is_bought_for(gputally, cluster, load_test):
    # The peak is 36 requests a second, and a replica is planned for 80% of 6.
    arguments = cluster(service(during((600, 660), level=0.9, otherwise=0.3)))
    memo = gputally.json(*arguments, "--loadtest", load_test(6), "--request", "32:H100")
    assert (memo["verdict"], memo["buy_gpus"]) == ("buy", 4)
    (chat,) = memo["pools"][0]["services"]
    assert (chat["peak_rate"], chat["gpus_needed"]) == (36, 8)
    assert memo["request"]["justified_gpus"] == 4
    assert memo["request"]["cost_per_month"] == f"{32 * 2 * 730}.00"
    text = gputally.ok(*arguments, "--loadtest", load_test(6)).stdout
    assert text.splitlines()[-1] == "Buy 4 NVIDIA H100 80GB HBM3."


def test_a_load_test_that_never_failed_proves_no_shortage(gputally, cluster, load_test):
    memo = gputally.json(*cluster(service(steady(0.9))), "--loadtest", load_test(6, binding=None))
    assert memo["verdict"] == "measure-first"
    assert "higher rates" in memo["to_measure"][0]


def test_a_busy_replica_may_have_room(gputally, cluster, load_test):
    arguments = [*cluster(service(steady(0.5), busy=steady(1), cache_use=0.1)), "--growth", "10%"]
    untested = gputally.json(*arguments)
    assert untested["verdict"] == "measure-first"
    assert "Load-test shop/chat" in untested["to_measure"][0]

    tested = gputally.json(*arguments, "--loadtest", f"shop/chat={load_test(20)}")
    assert tested["pools"][0]["reclaimable_gpus"] == 2
    assert tested["verdict"] == "no-need"


def test_low_busy_time_and_cache_use_prove_no_room(gputally, cluster):
    memo = gputally.json(*cluster(service(steady(0.05), cache_use=0.01)), "--growth", "10%")
    (pool,) = memo["pools"]
    assert (pool["reclaimable_gpus"], pool["perhaps_reclaimable_gpus"]) == (0, 3)
    assert pool["services"][0]["gpus_needed"] is None
    assert memo["verdict"] == "measure-first"


def test_requests_that_queue_hide_the_demand(gputally, cluster):
    memo = gputally.json(*cluster(service(steady(0.9), waiting=30), free(4, 5)))
    assert memo["verdict"] == "measure-first"


def test_idle_cards_are_counted_before_new_ones(gputally, cluster):
    memo = gputally.json(*cluster(service(steady(0)), job("train", [4, 5])), "--growth", "50%")
    assert memo["pools"][0]["reclaimable_gpus"] == 4
    # Two cards grow by one a month, and there are six.
    assert memo["conclusion"] == "No need until 2027-02-04."


def test_a_full_pool_with_a_long_queue_is_no_shortage_until_a_deadline_is_missed(
    gputally, cluster, jobs
):
    arguments = cluster(job("train", [0, 1, 2, 3]), waiting("next", 2, range(60, 360)))
    memo = gputally.json(*arguments)
    (pool,) = memo["pools"]
    assert pool["peak_gpus_held"] == 4
    assert pool["queue"]["longest_wait_seconds"] == 5 * 3600
    assert pool["queue"]["gpu_hours_by_cause"] == {"full": 10, "fragmented": 0, "other": 0}
    assert memo["conclusion"] == "Measure this first."
    assert "--jobs" in memo["to_measure"][0]

    def four_jobs(deadline):
        rows = [f"{name},2,2026-10-06 12:00,1h,2026-10-06 {deadline}" for name in "abcd"]
        return gputally.json(*arguments, *jobs(*rows))

    assert four_jobs("14:00")["verdict"] == "no-need"
    rushed = four_jobs("13:00")
    assert (rushed["verdict"], rushed["buy_gpus"]) == ("buy", 4)
    assert "8 GPU-hours" in rushed["pools"][0]["batch"]["proof"]


def test_jobs_use_the_cards_that_serving_leaves_at_night(gputally, cluster, jobs):
    by_day = [scrape for scrape in SCRAPES if scrape >= 480]
    night = free(0, 1, 2, 3, scrapes=range(0, 480, 5))
    arguments = cluster(service(steady(0.9)).lines(by_day), night)

    def memo(ready, deadline):
        return gputally.json(*arguments, *jobs(f"a,4,2026-10-07 {ready},6h,2026-10-07 {deadline}"))

    at_night = memo("00:00", "12:00")
    batch = at_night["pools"][0]["batch"]
    assert (at_night["verdict"], batch["min_gpus"], batch["gpus_above_peak"]) == ("no-need", 4, 0)
    at_noon = memo("06:00", "18:00")["pools"][0]
    assert (at_noon["batch"]["gpus_above_peak"], at_noon["gpus_needed_now"]) == (4, 8)


def test_past_jobs_still_count_in_a_pool_that_the_file_has_none_for(gputally, cluster, jobs):
    rows = ["big,8,2026-10-06 12:00,1h,2026-10-06 14:00,B200"]
    listed = jobs(*rows, header=HEADER.replace("\n", ",model\n"))
    memo = gputally.json(*cluster(job("train", [0, 1, 2, 3])), *listed)
    assert [pool["gpus_needed_now"] for pool in memo["pools"]] == [4, 8]


def test_jobs_for_a_model_that_the_fleet_lacks(gputally, cluster, jobs):
    rows = ["big,8,2026-10-06 12:00,1h,2026-10-06 14:00,B200"]
    listed = jobs(*rows, header=HEADER.replace("\n", ",model\n"))
    assert gputally.json(*cluster(free(0, 1)), *listed)["conclusion"] == "Buy 8 B200."


def test_no_cards_are_bought_for_a_deadline_that_none_could_meet(gputally, cluster, jobs):
    listed = jobs("long,8,2026-10-06 12:00,3h,2026-10-06 14:00")
    memo = gputally.json(*cluster(free(0, 1)), *listed)
    assert memo["verdict"] == "measure-first"
    assert "long" in memo["to_measure"][0]


def test_waits_are_told_apart_by_what_was_free(gputally, cluster):
    nodes = [job("a", [0, 1]), free(2, 3), job("b", [8, 9]), free(10, 11)]
    queue = [waiting("wide", 4, range(0, 60)), waiting("blocked", 1, range(1320, DAY + 1))]
    memo = gputally.json(*cluster(*nodes, *queue))
    (pool,) = memo["pools"]
    assert pool["queue"]["gpu_hours_by_cause"] == {"full": 0, "fragmented": 4, "other": 2}
    assert (pool["queue"]["pods"], pool["queue"]["still_waiting"]) == (2, 1)
    assert pool["fragmentation"] == {"free_gpus": 4, "on_used_nodes": 4, "largest_block": 2}
    assert memo["verdict"] == "no-need"


def test_growth_is_measured_from_traffic_before_replicas_follow(gputally, cluster, load_test):
    def rising(minute):
        return 0.2 + 0.01 * (minute // DAY)

    scrapes = range(0, 14 * DAY + 1, 20)
    arguments = cluster(service(rising, replicas=1), scrapes=scrapes)
    growth = gputally.json(*arguments, "--loadtest", load_test(10))["pools"][0]["growth"]
    assert growth["per_month"] == pytest.approx(0.01 * 730 / 24 / 0.33, rel=0.01)


def test_a_gap_is_not_spare_capacity(gputally, cluster):
    scrapes = [minute for minute in SCRAPES if not 300 < minute < 900]
    memo = gputally.json(*cluster(free(0, 1, scrapes=scrapes)))
    assert memo["verdict"] == "measure-first"
    assert "gaps" in memo["to_measure"][0]


def test_a_request_for_another_model_is_not_judged_by_these_cards(gputally, cluster):
    memo = gputally.json(*cluster(free(0, 1)), "--request", "8 x B200")
    assert memo["verdict"] == "measure-first"
    assert memo["request"]["justified_gpus"] is None


@pytest.mark.parametrize("request_", ["8:H100", "8xH100", "8 H100", "H100=8"])
def test_a_monthly_price_is_shown_as_it_was_written(gputally, cluster, tmp_path, request_):
    config = tmp_path / "gputally.yaml"
    config.write_text("prices:\n  - {model: H100, per_gpu_month: 2400}\n")
    command, file, _, _, *day = cluster(free(0, scrapes=SCRAPES[:3]))
    memo = gputally.json(command, file, *day, "--config", config, "--request", request_)
    assert memo["pools"][0]["price_per_gpu_month"] == "2400.00"
    assert memo["request"]["cost_per_month"] == "19200.00"


def test_a_stated_capacity_is_not_called_tested(gputally, cluster, tmp_path):
    config = tmp_path / "gputally.yaml"
    config.write_text("models:\n  - {workload: shop/chat, capacity: 10}\n")
    text = gputally.ok(*cluster(service(steady(0.5))), "--config", config).stdout
    assert "50% of stated capacity" in text
    assert "tested" not in text


def test_a_load_test_unlike_production_is_doubted(gputally, cluster, load_test):
    # The service's requests have 600 tokens.
    arguments = [*cluster(service(steady(0.5))), "--loadtest"]
    alike = load_test(10, mix={"input_tokens": 450, "output_tokens": 100})
    assert not [one for one in gputally.json(*arguments, alike)["warnings"] if "result.json" in one]
    easy = load_test(10, mix={"input_tokens": 90, "output_tokens": 10}, warnings=["Cached."])
    warnings = " ".join(gputally.json(*arguments, easy)["warnings"])
    assert "had 100 tokens and those of shop/chat have 600" in warnings
    assert "result.json: Cached." in warnings
    done = gputally(*arguments, load_test(10, gpus=4))
    assert (done.returncode, "with 4 GPUs" in done.stderr) == (2, True)


def test_what_pools_share_is_said_once(gputally, cluster):
    l4 = [one.replace("H100 80GB HBM3", "L4") for one in free(8, 9)]
    arguments = cluster(service(steady(0)), l4)
    text = gputally.ok(*arguments).stdout
    assert (text.count("No pod was seen waiting"), text.count("Not known: read")) == (1, 1)
    assert "NVIDIA L4: 2 cards free now" in text
    page = gputally.ok(*arguments, "--format", "html").stdout
    assert "<code>gputally waste</code>" in page
    assert "`" not in page


def test_names_stay_text_on_the_page(gputally, cluster):
    page = gputally.ok(*cluster(free(0)), "--request", "8:<b>x", "--format", "html").stdout
    assert "<b>x" not in page
    assert "&lt;b&gt;x" in page


@pytest.mark.parametrize(
    ("flag", "value", "cause"),
    [
        ("--request", "H100", "number of cards"),
        ("--request", "1.5:H100", "number of cards"),
        ("--growth", "10", "percentage or a fraction"),
        ("--loadtest", "absent.json", "cannot be read"),
        ("--loadtest", __file__, "not the JSON of"),
    ],
)
def test_bad_flags_name_their_cause(gputally, cluster, flag, value, cause):
    done = gputally(*cluster(free(0)), flag, value)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


def test_a_load_test_must_have_a_rate_and_a_service(gputally, cluster, load_test):
    arguments = cluster(service(steady(0.5)))
    assert "no stage" in gputally(*arguments, "--loadtest", load_test(None)).stderr
    done = gputally(*arguments, "--loadtest", f"shop/cat={load_test(5)}")
    assert done.returncode == 2
    assert "The services are shop/chat" in done.stderr
