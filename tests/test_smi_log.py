"""Logs of `nvidia-smi --query-gpu` as a source. The logs written here are made up."""

import gzip

import pytest

HEADER = "timestamp, uuid, index, name, utilization.gpu [%], memory.used [MiB], power.draw [W]\n"
COLUMNS = "timestamp,uuid,index,name,utilization.gpu,memory.used,power.draw"


def stamp(minute, millisecond=0, day="2026/10/05"):
    return f"{day} {minute // 60:02}:{minute % 60:02}:00.{millisecond:03}"


def rows(minutes=range(61)):
    """One card half busy at 400 W, and one idle at 100 W."""
    return "".join(
        f"{stamp(minute)}, GPU-a, 0, NVIDIA H200, 50 %, 20000 MiB, 400.00 W\n"
        f"{stamp(minute, 31)}, GPU-b, 1, NVIDIA H200, 0 %, 0 MiB, 100.00 W\n"
        for minute in minutes
    )


def without_units(text):
    return text.replace(" %", "").replace(" MiB", "").replace(" W", "")


def by_index(busy=50, minutes=range(61)):
    return "timestamp, index, utilization.gpu [%]\n" + "".join(
        f"{stamp(minute)}, 0, {busy} %\n" for minute in minutes
    )


def save(folder, text, name="node-1.csv"):
    path = folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


FORMS = {
    "with units": (HEADER + rows(), []),
    "without units": (HEADER + without_units(rows()), []),
    "without a header": (rows(), ["--columns", COLUMNS]),
    "without either": (without_units(rows()), ["--columns", COLUMNS]),
    "restarted": (HEADER + rows(range(30)) + HEADER + rows(range(30, 61)), []),
    "gzipped": (gzip.compress((HEADER + rows()).encode()), []),
    "whole but for its last line end": ((HEADER + rows()).rstrip(), []),
    "from a spreadsheet": (
        "\ufeffGPU log;;\r\n\r\n"
        + (HEADER.upper() + without_units(rows()))
        .replace(", ", ";")
        .replace("0.00\n", "0,00\n")
        .replace("20000", "20.000")
        .replace("\n", "\r\n"),
        [],
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_log_gives_one_bill(gputally, tmp_path, form):
    text, flags = FORMS[form]
    bill = gputally.json("report", save(tmp_path, text), *flags, "--by=node,gpu", "--activity")
    assert [(row["kind"], row["key"], row["gpu_hours"]) for row in bill["rows"]] == [
        ("unattributed", {"node": "node-1", "gpu": "GPU-a"}, 1),
        ("free", {"node": "node-1", "gpu": "GPU-b"}, 1),
    ]
    assert bill["total"]["busy_gpu_hours"] == 0.5
    assert bill["total"]["kilowatt_hours"] == 0.5


def test_standard_input_is_priced_by_model(gputally):
    bill = gputally.json("report", "-", "--price", "H200=3", stdin=HEADER + rows())
    assert bill["total"]["cost"] == "6.00"


def test_a_log_can_be_collected(gputally, tmp_path):
    ledger = tmp_path / "gpus.db"
    log = save(tmp_path, HEADER + rows())
    gputally.ok("collect", log, "--ledger", ledger, "--timezone", "Asia/Tokyo")
    hour = ["--start", "2026-10-04T15:00:00Z", "--end", "2026-10-04T16:00:00Z"]
    assert gputally.json("report", "--ledger", ledger, *hour)["total"]["busy_gpu_hours"] == 0.5


@pytest.mark.parametrize("blank", ["[N/A]", "[Not Supported]", "[Unknown Error]", "N/A"])
def test_a_blank_is_unknown_and_not_zero(gputally, tmp_path, blank):
    text = HEADER + rows(range(30)) + rows(range(30, 61)).replace("50 %", blank)
    bill = gputally.json("report", save(tmp_path, text))
    assert bill["total"]["activity"]["busy"] == pytest.approx(0.25 / 1.5, abs=1e-4)


def test_a_card_that_loses_its_uuid_is_the_same_card(gputally, tmp_path):
    text = HEADER + rows(range(30)) + rows(range(30, 61)).replace("GPU-a", "[GPU is lost]")
    assert gputally.json("report", save(tmp_path, text))["gpus"] == 2


def test_the_hour_that_comes_twice_is_billed_twice(gputally, tmp_path):
    minutes = [*range(60, 180), *range(120, 181)]
    text = by_index(minutes=minutes).replace("2026/10/05", "2026/10/25")
    bill = gputally.json("report", save(tmp_path, text), "--timezone", "Europe/Berlin")
    assert bill["window"]["start"] == "2026-10-24T23:00:00Z"
    assert bill["total"]["busy_gpu_hours"] == 1.5


@pytest.mark.parametrize("names", [("a.csv", "b.csv"), ("a/gpu.csv", "b/gpu.csv")])
def test_two_machines_each_have_a_card_0(gputally, tmp_path, names):
    logs = [save(tmp_path, by_index(), name) for name in names]
    bill = gputally.json("report", *logs)
    assert (bill["gpus"], bill["total"]["gpu_hours"]) == (2, 2)
    assert "a machine of its own" in bill["warnings"][0]


def test_rotated_logs_join_by_uuid(gputally, tmp_path):
    first = save(tmp_path, HEADER + rows(range(40)), "first.csv")
    second = save(tmp_path, HEADER + rows(range(30, 61)), "second.csv")
    bill = gputally.json("report", first, second)
    assert (bill["gpus"], bill["total"]["gpu_hours"]) == (2, 2)


def test_a_log_without_times_is_a_snapshot_of_its_last_rows(gputally, tmp_path):
    text = "index, utilization.gpu [%]\n0, 90 %\n1, 0 %\n0, 30 %\n1, 0 %\n"
    bill = gputally.json("report", save(tmp_path, text))
    assert bill["window"]["snapshot"]
    assert (bill["gpus"], bill["total"]["busy_gpu_hours"]) == (2, 0.3)
    assert "no timestamps" in bill["warnings"][0]


def test_slow_rows_that_name_no_card_are_one_card(gputally, tmp_path):
    text = by_index().replace(" index,", "").replace(", 0,", ",")
    bill = gputally.json("report", save(tmp_path, text))
    assert bill["total"]["gpu_hours"] == 1
    assert "billed as one card" in bill["warnings"][0]


def test_a_last_number_that_may_be_cut_is_reported(gputally, tmp_path):
    done = gputally.ok("report", save(tmp_path, (HEADER + rows())[:-8]))
    assert "node-1.csv:123: the last line has no line end" in done.stderr


REFUSED = {
    "cut between cells": ((HEADER + rows())[:-20], ":123: the row is cut short"),
    "cut in a UUID": ("memory.used, uuid\n1, GPU-abc\n1, GPU-a", ":3: the last line has no line"),
    "cut gzip": (gzip.compress((HEADER + rows()).encode())[:-9], "cut short"),
    "no header": (rows(), "--columns"),
    "no rows": (HEADER, "no rows"),
    "no card named": (
        f"timestamp, utilization.gpu\n{stamp(0)}, 1\n{stamp(0, 9)}, 2\n",
        ":3: the log does not say which card",
    ),
    "two machines in a row": (by_index() + by_index(), ":64: time goes back"),
    "two machines at once": (by_index(1, [0]) + by_index(2, [0]), ":4: card 0 is logged twice"),
    "nothing on use": ("timestamp, uuid\n2026/10/05 00:00:00, GPU-a\n", "utilization.gpu"),
    "processes": ("gpu_uuid, pid, used_gpu_memory [MiB]\nGPU-a, 7, 1 MiB\n", "list of processes"),
    "another unit": (HEADER + rows().replace("MiB", "GB"), ":2: column memory.used: the unit"),
    "no number": (HEADER + rows().replace("50 %", "half"), ':2: column utilization.gpu: "half"'),
    "UTF-16": ((HEADER + rows()).encode("utf-16"), "UTF-16"),
}


@pytest.mark.parametrize("fault", REFUSED)
def test_a_bad_log_is_refused_by_name(gputally, tmp_path, fault):
    text, message = REFUSED[fault]
    done = gputally("report", save(tmp_path, text))
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_doctor_speaks_of_nvidia_smi(gputally, tmp_path):
    findings = gputally.json("doctor", save(tmp_path, by_index()), "--price", "1")["findings"]
    fixes = {finding["check"]: finding["fix"] for finding in findings if finding["fix"]}
    assert set(fixes) == {"holders", "activity"}
    assert "power.draw" in fixes["activity"]


# The model, then utilization.gpu, memory.used, memory.total and power.draw as the files have them.
CAPTURES = {
    "h100/idle": ("H100", 0, 0, 81559, 69.85),
    "h100/load": ("H100", 100, 19818, 81559, 631.95),
    "h100-mig/idle": ("H100", None, 59, 81559, 71.15),
    "h100-mig/load": ("H100", None, 11125, 81559, 433.78),
    "h200/idle": ("H200", 0, 0, 143771, 77.71),
    "h200/load": ("H200", 100, 32362, 143771, 627.40),
}


@pytest.mark.parametrize("capture", CAPTURES)
def test_real_captures(gputally, shared, capture):
    model, busy, used, total, watts = CAPTURES[capture]
    log = shared / "data" / "nvidia_gpu_exporter" / f"{capture}.query-gpu.csv"
    bill = gputally.json("report", log, "--activity", "--price", f"{model}=4")
    assert [row["kind"] for row in bill["rows"]] == ["free" if used < 1024 else "unattributed"]
    assert (bill["gpus"], bill["total"]["cost"]) == (1, "4.00")
    assert bill["total"]["busy_gpu_hours"] == (None if busy is None else busy / 100)
    assert bill["total"]["activity"]["memory"] == pytest.approx(used / total, abs=1e-4)
    assert bill["total"]["kilowatt_hours"] == pytest.approx(watts / 1000, abs=1e-5)
