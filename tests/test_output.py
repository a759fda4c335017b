"""Whatever a label holds stays text in every format, and the output keeps its shape."""

import csv
import io
import json
import re
import unicodedata
from decimal import Decimal
from html.parser import HTMLParser

import pytest

START = 1791158400  # 2026-10-05T00:00:00Z
MANY_FIELDS = "team,cluster,node,model,gpu,namespace,workload,pod,label:app,day"

HOSTILE = {
    "element": "</title></svg><script>alert(1)</script><img src=x>",
    "attribute": "\"' onmouseover=alert(1) x='",
    "template": "{{{body}}}{{#rows}}",
    "entity": "&lt;b&gt;",
    "formula": '=HYPERLINK("x","y")',
    "terminal": "\x1b]0;title\x07\x1b[2J\x9b31m\u202e",
    "line break": "one\ntwo",
    "long": "a" * 240 + "-x2k4q",
    "wide": "検索" * 60,
}
MARKUP = ["element", "attribute", "template", "entity"]


def metrics(name: str, minutes: int = 120) -> str:
    """One card whose node, model, namespace and pod are all called `name`."""
    quoted = name.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    named = ",".join(
        f'{label}="{quoted}"' for label in ("Hostname", "modelName", "namespace", "pod")
    )
    series = f'DCGM_FI_DEV_GPU_UTIL{{gpu="0",UUID="GPU-1",{named}}}'
    samples = [f"{series} 40 {START + 60 * minute}" for minute in range(minutes + 1)]
    return "\n".join(["# TYPE DCGM_FI_DEV_GPU_UTIL gauge", *samples, "# EOF", ""])


@pytest.fixture
def report(gputally):
    def run(name: str, *flags: str) -> str:
        return gputally.ok("report", "-", "--price", "4", *flags, stdin=metrics(name)).stdout

    return run


def columns(line: str) -> int:
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in line)


def controls(text: str) -> set[str]:
    return {letter for letter in text if unicodedata.category(letter) in ("Cc", "Cf")}


class Page(HTMLParser):
    def __init__(self, html: str):
        super().__init__()
        self.shape: list[tuple[str, list[str]]] = []
        self.texts: list[str] = []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.shape.append((tag, [name for name, _ in attrs]))

    def handle_data(self, data):
        self.texts.append(data)


@pytest.mark.parametrize("case", HOSTILE)
@pytest.mark.parametrize("by", ["namespace,pod", MANY_FIELDS])
def test_table_fits_and_cannot_drive_the_terminal(report, case, by):
    table = report(HOSTILE[case], "--by", by)
    assert max(map(columns, table.splitlines())) <= 100
    assert controls(table) == {"\n"}
    assert "8.00" in table


@pytest.mark.parametrize("case", ["terminal", "line break", "long", "wide"])
def test_explanation_fits_and_cannot_drive_the_terminal(gputally, case):
    name = HOSTILE[case]
    text = gputally.ok("explain", name, "-", "--price", "4", stdin=metrics(name)).stdout
    assert max(map(columns, text.splitlines())) <= 100
    assert controls(text) == {"\n"}
    assert "sole-holder" in text


def test_shortened_pod_keeps_its_suffix(report):
    assert re.search("a…a+-x2k4q", report(HOSTILE["long"], "--by", "namespace,pod"))


@pytest.mark.parametrize("case", MARKUP)
def test_markup_in_a_label_adds_nothing_to_the_page(report, case):
    flags = ("--by", "namespace,pod", "--format", "html")
    page = Page(report(HOSTILE[case], *flags))
    assert page.shape == Page(report("ordinary", *flags)).shape
    assert HOSTILE[case] in page.texts


@pytest.mark.parametrize("start", "=+-@")
def test_csv_defuses_formulas(report, start):
    [row] = csv.DictReader(io.StringIO(report(f"{start}1+1", "--by", "pod", "--format", "csv")))
    assert (row["pod"], row["cost"]) == (f"'{start}1+1", "8.00")


@pytest.mark.parametrize("case", ["attribute", "line break", "wide"])
def test_csv_keeps_other_text_whole(report, case):
    [row] = csv.DictReader(io.StringIO(report(HOSTILE[case], "--by", "pod", "--format", "csv")))
    assert row["pod"] == HOSTILE[case]


@pytest.mark.parametrize("case", HOSTILE)
def test_json_keeps_labels_exactly(report, case):
    text = report(HOSTILE[case], "--by", "pod", "--format", "json")
    assert json.loads(text)["rows"][0]["key"]["pod"] == HOSTILE[case]
    assert controls(text) == {"\n"}


def test_incomplete_window_leads_the_output(report):
    window = ("--start", "2026-10-05T00:00:00Z", "--end", "2026-10-05T08:00:00Z")
    assert report("ranker", *window).startswith("INCOMPLETE")
    page = report("ranker", *window, "--format", "html")
    assert page.index("Incomplete") < page.index("<h1>")
    assert report("ranker").startswith("Cost")


def test_signal_that_was_not_reported_is_not_drawn_as_zero(report):
    assert Page(report("ranker", "--format", "html")).texts.count("Not reported") == 5


def test_csv_column_sums_to_the_total(gputally):
    total = gputally.json("demo")["total"]
    rows = list(csv.DictReader(io.StringIO(gputally.ok("demo", "--format", "csv").stdout)))
    assert sum(Decimal(row["cost"]) for row in rows) == Decimal(total["cost"])
    assert {row["simulated"] for row in rows} == {"true"}


def test_page_refers_to_nothing_outside_itself(gputally):
    html = gputally.ok("demo", "--format", "html").stdout
    page = Page(html)
    tags = {tag for tag, _ in page.shape}
    attributes = {name for _, names in page.shape for name in names}
    assert {"svg", "table", "style"} <= tags
    assert not tags & {"script", "link", "img", "image", "iframe", "object", "embed", "base"}
    assert not attributes & {"src", "srcset", "href", "xlink:href", "action"}
    assert not re.search(r"@import|url\((?!#)", html)
    assert "Simulated" in page.texts


def test_page_tells_an_outage_from_a_card_that_has_left(gputally):
    texts = Page(gputally.ok("demo", "--format", "html").stdout).texts
    assert {"Not observed", "Not in the fleet", "Idle, no known holder", "Held but idle"} <= set(
        texts
    )
    one_team = Page(gputally.ok("demo", "--team", "search", "--format", "html").stdout).texts
    assert "Not held by these pods" in one_team


def test_long_table_is_summed_and_folded_away_but_not_lost(gputally):
    rows = gputally.json("demo", "--by", "pod")["rows"]
    pods = [row["key"]["pod"] for row in rows if row["kind"] == "held"]
    texts = Page(gputally.ok("demo", "--by", "pod", "--format", "html").stdout).texts
    folded = texts.index(f"{len(pods) - 20} more held")
    cost = sum(Decimal(row["cost"]) for row in rows[20 : len(pods)])
    assert texts[folded + 1] == f"{cost:,}"
    assert set(pods) <= set(texts)
