"""`plan` on files: what it reads, says, draws and refuses."""

import csv
import io
import json
from pathlib import Path

import pytest
from support.ledgers import window
from support.peers import prometheus
from support.scrapes import START, card, save

EXAMPLE = Path(__file__).parent.parent / "examples" / "jobs.csv"
HEADER = "name,gpus,ready,runtime,deadline"
FOUR = HEADER + "".join(f"\neval-{n},2,2026-01-05 12:00,1h,2026-01-05 17:00" for n in range(1, 5))


@pytest.fixture
def write(tmp_path):
    def saved(text, name="jobs.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return saved


def times(plan):
    return {run["job"]: (run["start"][8:16], run["end"][8:16]) for run in plan["schedule"]}


def test_four_evaluations_only_need_staggering(gputally, write):
    on_four = gputally.json("plan", write(FOUR), "--gpus", 4)
    assert (on_four["verdict"], on_four["finish"]) == ("fits", "2026-01-05T14:00:00Z")
    assert [on_four[key] for key in ("min_gpus", "lower_bound")] == [2, 2]
    assert on_four["gpus_if_started_at_once"] == 8
    fewest = gputally.json("plan", write(FOUR))
    assert (fewest["gpus"], fewest["finish"]) == (2, "2026-01-05T16:00:00Z")


def test_a_no_comes_with_its_proof_and_both_remedies(gputally, write):
    path = write(FOUR.replace("17:00", "15:00"))
    text = " ".join(gputally.ok("plan", path, "--gpus", 2).stdout.split())
    assert text.startswith("does-not-fit: ")
    assert "Between 2026-01-05 12:00 and 15:00 UTC, eval-1, eval-2, eval-3 and eval-4" in text
    assert "at least 8 GPU-hours wherever they start, and 2 GPUs give only 6" in text
    assert "Add 2 GPUs, to make 4" in text
    assert "by 1h (to 2026-01-05 16:00)" in text
    assert gputally("plan", path, "--gpus", 2, "--fail-on", "does-not-fit").returncode == 3
    assert gputally("plan", path, "--gpus", 4, "--fail-on", "does-not-fit").returncode == 0


def test_no_number_of_cards_helps_a_chain_that_is_too_long(gputally, write):
    path = write(f"{HEADER},after\na,1,12:00,2h,15:00,\nb,1,12:00,90m,15:00,a\n")
    plan = gputally.json("plan", path)
    assert (plan["verdict"], plan["min_gpus"]) == ("does-not-fit", None)
    assert (plan["proof"]["kind"], plan["proof"]["jobs"]) == ("too-short", ["a", "b"])
    (move,) = plan["remedies"][0]["deadlines"]
    assert (move["job"], move["by_seconds"]) == ("b", 1800)


CLEAN = f"{HEADER},after\na,2,2026-01-15 12:00,90m,2026-01-15 17:00,\n"
CLEAN += "b,1,2026-01-15 12:00,30m,2026-01-15 17:00,a\n"
FORMS = {
    "spreadsheet": "\ufeffPlan for Thursday;;;;;\r\n\r\nName;GPUs;Ready;Runtime;Deadline;After\r\n"
    "a;2;15.01.2026 12:00;1,5 h;15.01.2026 17:00;\r\n;;;;;\r\nb;1,0;15.01.2026 12:00;0:30;17:00;A",
    "american": "Job\tGPUs\tReady\tDuration (min)\tDue\tDepends on\tOwner\n"
    "a\t2\t1/15/2026 12:00 PM\t90\t1/15/2026 5:00 PM\t\tx\nb\t1\tnoon\t30\t5pm\ta\ty\n",
    "offsets": f"{HEADER},after\na,2,2026-01-15T13:00:00+01:00,1h30m,+5h,\nb,1,12:00,0.5h,5h,a\n",
    "yaml": "jobs:\n  - {name: a, gpus: 2, ready: 2026-01-15 12:00, runtime: 1.5h, deadline: 17:00}"
    "\n  - name: b\n    GPUs: 1\n    ready: 12:00\n    runtime: 30m\n    deadline: 17:00\n"
    "    depends-on: [a]\n",
    "yaml by name": "a: {gpus: 2, ready: 2026-01-15 12:00, runtime: 90m, deadline: 17:00}\n"
    "b: {gpus: 1, ready: 12:00, runtime: 30m, deadline: 17:00, after: a, interruptible: no}\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_the_table_gives_the_same_plan(gputally, form):
    clean = gputally.json("plan", "-", stdin=CLEAN)
    assert times(clean) == {"a": ("15T12:00", "15T13:30"), "b": ("15T13:30", "15T14:00")}
    assert gputally.json("plan", "-", stdin=FORMS[form])["schedule"] == clean["schedule"]


def test_times_of_day_follow_the_date_and_the_clocks_of_the_zone(gputally, write):
    path = write(f"{HEADER}\nnight,1,22:00,7h,06:00+1\n")
    flags = ["--date", "2026-03-28", "--timezone", "Europe/Berlin"]
    assert times(gputally.json("plan", path, *flags)) == {"night": ("28T21:00", "29T04:00")}
    # That night is an hour short.
    assert gputally.json("plan", path, *flags, "--margin", "1m")["verdict"] == "does-not-fit"


@pytest.mark.parametrize(("margin", "fewest"), [("25%", 2), ("26%", 4), ("0.5", 4), ("16m", 4)])
def test_a_margin_lengthens_every_job(gputally, write, margin, fewest):
    assert gputally.json("plan", write(FOUR), "--margin", margin)["min_gpus"] == fewest


def test_cards_on_different_nodes_do_not_add_up(gputally, write):
    path = write(HEADER + "".join(f"\n{name},5,12:00,1h,13:00" for name in "abc"))
    assert gputally.json("plan", path, "--gpus", 16)["verdict"] == "fits"
    plan = gputally.json("plan", path, "--gpus", 16, "--node-size", 8)
    assert (plan["verdict"], plan["min_gpus"]) == ("does-not-fit", 24)
    assert "blocks of 5 cards in one node" in plan["proof"]["text"]


def test_spare_cards_of_another_model_do_not_help(gputally, write):
    path = write(f"{HEADER},model\na,2,12:00,1h,13:00,H100\nb,2,12:00,1h,13:00,h100\n")
    plan = gputally.json("plan", path, "--gpus", "2xH100,L4=8")
    assert (plan["verdict"], plan["proof"]["models"]) == ("does-not-fit", ["H100"])
    assert plan["remedies"][0]["text"] == "Add 2 H100 GPUs, to make 12."


def test_a_table_of_free_cards_holds_for_every_day(gputally, write):
    free = write("From;Until;GPUs\n22:00;06:00;4\n06:00;22:00;1\n", "free.csv")
    row = "big,4,2026-01-05 09:00,10h,2026-01-07 09:00"
    jobs = write(f"{HEADER},interruptible\n{row},yes\n")
    runs = gputally.json("plan", jobs, "--capacity", free)["schedule"]
    assert [(run["start"][8:13], run["end"][8:13]) for run in runs] == [
        ("05T22", "06T06"),
        ("06T22", "07T00"),
    ]
    whole = gputally.json("plan", write(f"{HEADER}\n{row}\n"), "--capacity", free)
    assert (whole["verdict"], whole["min_gpus"]) == ("does-not-fit", 7)


def test_rows_with_a_weekday_hold_for_every_week(gputally, write):
    free = write("from,until,gpus\nFri 18:00,Mon 08:00,4\nMon 08:00,Fri 18:00,1\n", "free.csv")
    jobs = write(f"{HEADER}\nbig,4,2026-01-04 20:00,40h,2026-01-20 09:00\n")
    plan = gputally.json("plan", jobs, "--capacity", free)
    assert times(plan) == {"big": ("09T18:00", "11T10:00")}


@pytest.fixture
def history(tmp_path):
    """Four cards for a Monday: inference holds three until 12:00, and a trainer always one."""
    lines = [card(0, 90, range(0, 1441, 2), namespace="train", pod="t")]
    for index in (1, 2, 3):
        lines.append(card(index, 50, range(0, 720, 2), namespace="serve", pod=f"s{index}"))
        lines.append(card(index, 0, range(720, 1441, 2)))
    return [save(tmp_path / "history.om", *lines)]


def test_jobs_get_what_others_left_free_at_that_hour(gputally, write, history):
    jobs = write(f"{HEADER}\nbatch,3,2026-10-14 08:00,2h,2026-10-14 20:00\n")
    plan = gputally.json("plan", jobs, *history)
    assert (plan["gpus"], times(plan)) == (4, {"batch": ("14T12:00", "14T14:00")})

    wide = write(f"{HEADER}\nbatch,4,2026-10-14 08:00,2h,2026-10-14 20:00\n")
    assert gputally.json("plan", wide, *history)["min_gpus"] == 5
    for flags in (["--keep-for", "serve"], ["--batch-namespace", "tr*"], ["--gpus", 5]):
        assert gputally.json("plan", wide, *history, *flags)["verdict"] == "fits"


def test_a_server_and_a_ledger_leave_the_same_cards_free(gputally, write, history, tmp_path):
    jobs = write(f"{HEADER}\nbatch,3,2026-10-14 08:00,2h,2026-10-14 20:00\n")
    day = window(START, START + 86_400)
    gputally.ok("collect", *history, "--ledger", tmp_path / "gpus.db", *day)
    with prometheus(history) as url:
        for source in (["--prometheus", url], ["--ledger", tmp_path / "gpus.db"]):
            plan = gputally.json("plan", jobs, *source, *day)
            assert (plan["gpus"], times(plan)) == (4, {"batch": ("14T12:00", "14T14:00")})


ROW = "a,2,12:00,1h,17:00"
REFUSED = {
    "deadline before ready": (
        f"{HEADER}\n{ROW}\nb,1,17:00,1h,12:00",
        [],
        ":3:",
        "before its ready",
    ),
    "wider than the pool": (f"{HEADER}\n{ROW}\nb,8,12:00,1h,17:00", ["--gpus", 4], ":3:", "wider"),
    "cycle": (f"{HEADER},after\n{ROW},b\nb,1,12:00,1h,17:00,a", [], ":2:", "a after b after a"),
    "after itself": (f"{HEADER},after\n{ROW},a", [], ":2:", "cycle"),
    "unknown dependency": (f"{HEADER},after\n{ROW},prep", [], ":2:", '"prep"'),
    "ambiguous date": (f"{HEADER}\na,2,01/05/2026 12:00,1h,17:00", [], ":2:", "day/month"),
    "short year": (f"{HEADER}\na,2,1/5/26 12:00,1h,17:00", [], ":2:", "ambiguous"),
    "day number": (f"{HEADER}\na,2,46037.5,1h,17:00", [], ":2:", "count of days"),
    "duplicate": (f"{HEADER}\n{ROW}\n\n{ROW}", [], ":4:", "already used at"),
    "no unit": (f"{HEADER}\na,2,12:00,90,17:00", [], ":2:", "no unit"),
    "half a card": (f"{HEADER}\na,0.5,12:00,1h,17:00", [], ":2:", "whole number"),
    "no deadline": (f"{HEADER}\na,2,12:00,1h", [], ":2:", "no deadline"),
    "no column": ("name,gpus,ready,runtime\na,2,12:00,1h", [], ":1:", "lacks deadline"),
    "no jobs": (HEADER, [], "jobs.txt", "no jobs"),
    "absent model": (f"{HEADER},model\n{ROW},A100", ["--gpus", "H100=4"], ":2:", "only H100"),
    "two models": (f"{HEADER},model\n{ROW},A\nb{ROW},B", ["--gpus", 4], ":3:", "--gpus A=8"),
    "misspelt key": ("jobs:\n- name: a\n  runtime: 1h\n  deadlin: 9:00", [], ":4:", '"deadline"'),
    "no cards": (FOUR, ["--gpus", 0], "--gpus", "whole number"),
    "cards twice": (FOUR, ["--gpus", "4,8"], "--gpus", "second time"),
    "margin": (FOUR, ["--margin", "20"], "--margin", "20%"),
    "apply to a file": (FOUR, ["--apply"], "--apply", "--cluster"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_bad_input_says_which_row_and_why(gputally, write, case):
    text, flags, place, cause = REFUSED[case]
    done = gputally("plan", write(text, "jobs.txt"), *flags)
    assert (done.returncode, done.stdout) == (2, "")
    assert place in done.stderr
    assert cause in " ".join(done.stderr.split())


def test_rows_of_free_cards_may_not_overlap(gputally, write):
    free = write("from,until,gpus\n08:00,18:00,2\n17:00,08:00,4\n", "free.csv")
    done = gputally("plan", write(FOUR), "--capacity", free)
    assert done.returncode == 2
    assert "free.csv:3: its time overlaps" in done.stderr


def test_the_example_is_drawn_within_the_width_of_a_terminal(gputally):
    lines = gputally.ok("plan", EXAMPLE, "--gpus", 8).stdout.splitlines()
    assert lines[0].startswith("fits: 8 jobs")
    assert max(map(len, lines)) <= 100
    bars = {line.split()[0]: line for line in lines if "█" in line}
    assert bars["prepare-data"].index("█") < bars["fine-tune"].index("█")
    assert bars["fine-tune"].rindex("█") < bars["evaluate"].index("█")


def test_names_stay_text_in_every_format(gputally, write):
    name = "=<script>\x1b[2J\nkind: Pod"
    path = write(f'{HEADER}\n"{name}",2,12:00,1h,17:00\nb,2,12:00,5h,17:00\n')
    assert name in {run["job"] for run in gputally.json("plan", path)["schedule"]}
    for flags in ([], ["--gpus", 2]):
        assert "\x1b" not in gputally.ok("plan", path, *flags).stdout
        page = gputally.ok("plan", path, *flags, "--format", "html").stdout
        assert "<script>" not in page
        assert page.count('class="track"') == 2
    assert "\nkind: Pod" not in gputally.ok("plan", path, "--kueue").stdout
    table = gputally.ok("plan", path, "--format", "csv").stdout
    assert sorted(row["job"][:2] for row in csv.DictReader(io.StringIO(table))) == ["'=", "b"]


def test_ten_thousand_jobs_are_read_from_yaml(gputally, write):
    job = {"gpus": 1, "ready": "2026-01-05", "runtime": "1h", "deadline": "2026-01-05 10:00"}
    path = write(json.dumps([{"name": f"j{n}", **job} for n in range(10_000)]), "jobs.yaml")
    assert gputally.json("plan", path, "--time-limit", "60s")["min_gpus"] == 1000
