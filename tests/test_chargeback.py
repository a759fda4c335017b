"""Invoices, spreading, budgets and statements, of months that are still open."""

import os
import random
import subprocess
from decimal import Decimal

import pytest
from support.ledgers import DAY
from support.months import NOV, OCT, POOLS, SEP, costs, records, samples, total, written
from support.peers import require

HEADER = "month,pool,amount\n"
FOCUS = "BillingPeriodStart,ResourceId,ResourceName,EffectiveCost,BillingCurrency\n"
SCALE_SET = (
    "/subscriptions/s/resourcegroups/g/providers/microsoft.compute/virtualmachinescalesets/spare"
)


@pytest.fixture(scope="module")
def ledger(gputally, tmp_path_factory):
    folder = tmp_path_factory.mktemp("months")
    gputally.ok("collect", samples(folder / "m.om", SEP, NOV), "--ledger", folder / "l.db")
    return folder / "l.db"


@pytest.fixture
def september(ledger, tmp_path):
    """The arguments of September's report, in which a card costs 720.00."""

    def arguments(*more, invoice=None, config="prices: 1\n" + POOLS):
        flags = ["--config", written(tmp_path / "c.yaml", config)]
        if invoice is not None:
            flags += ["--invoice", written(tmp_path / "invoice.csv", invoice)]
        return ["report", "--ledger", ledger, "--month", "2025-09", *flags, *more]

    return arguments


DIRECT = {"held search": 1440, "held vision": 720, "free": 1440}


@pytest.mark.parametrize(
    ("rows", "differences"),
    [
        pytest.param(["  ,3000"], {"": -600}, id="an empty pool is everything"),
        pytest.param(
            ["fast,1500", "SLOW,1400", "spare,720", "slow,(40.00)"],
            {" fast": 60, " slow": -80},
            id="each pool has its own, in any case and with credits",
        ),
        pytest.param(["fast,1500", ",2000"], {" fast": 60, "": -160}, id="or it is the rest"),
        pytest.param(
            ["fast,1440", "slow,1440", "spare,720", ",-12"], {"": -12}, id="or a credit for all"
        ),
        pytest.param(
            ["fast,1440", "slow,1440", "typo,700"],
            {" spare": -720, " typo": 700},
            id="what matches nothing still adds up",
        ),
    ],
)
def test_the_difference_from_the_invoice_is_a_row(gputally, september, rows, differences):
    bill = gputally.json(*september(invoice=HEADER + "".join(f"2025-09,{r}\n" for r in rows)))
    want = DIRECT | {f"reconciliation{pool}": amount for pool, amount in differences.items()}
    assert costs(bill["rows"]) == want
    assert Decimal(bill["total"]["cost"]) == Decimal(bill["invoice"]["total"]) == sum(want.values())


def test_the_effective_price_and_what_matched_nothing_are_shown(gputally, september):
    arguments = september(invoice=HEADER + "2025-09,fast,1800\n2025-09,typo,5\n2025-09,slow,720\n")
    invoice = gputally.json(*arguments)["invoice"]
    prices = {pool["pool"]: pool["effective_price"] for pool in invoice["pools"]}
    assert prices == {"fast": "1.25", "slow": "0.50", "spare": "0.00", "typo": None}
    assert invoice["unmatched"]["lines"] == [{"name": "typo", "amount": "5.00"}]
    assert invoice["unmatched"]["not_invoiced"] == ["spare"]
    for format_name in ["table", "html"]:
        done = gputally.ok(*arguments, "--format", format_name)
        assert all(word in done.stdout for word in ["1.25", "Matched nothing", "typo", "2,525.00"])
    assert "nothing for pool spare" in done.stderr


@pytest.mark.parametrize("prices", ["prices: 1\n", ""])
def test_the_effective_price_can_replace_the_row_and_needs_no_other(gputally, september, prices):
    invoice = HEADER + "2025-09,fast,1800\n2025-09,,1080\n"
    bill = gputally.json(*september("--effective-price", invoice=invoice, config=prices + POOLS))
    assert costs(bill["rows"]) == {"held search": 900 + 360, "held vision": 900, "free": 720}
    assert bill["warnings"] == []


@pytest.mark.parametrize(
    "text",
    [
        "month;pool;amount\r\n2025-09;;1.246,56\r\n2025-09;;-12,00\r\n",
        '\ufeffMonth,Pool,Amount\nSep 2025,,"$1,246.56"\nSeptember 2025,,(12.00)\n',
        'AMD and NVIDIA (USD),,\n\nmonth,pool,amount\n2025-09,,"1,234.56"\nTotal,,"1,234.56"\n',
        "Month,Amount USD\n2025-09,1234.56\n",
        "amount (USD)\tmonth\n1246.56\t2025-09-01\n$(12.00)\tsep-2025\n1234.56\t\n",
        "month,pool,amount,currency\n09.2025,,1246.56,usd\n2025/09,,12.00-,\nPaid by card,,,\n",
        "month,pool,amount\n2025-08,,5\n2025-08 Total,,5\n202509,,1234.56\nGrand total,,1239.56\n",
    ],
)
def test_an_invoice_as_spreadsheets_save_it_is_the_same_invoice(gputally, september, text):
    clean = gputally.ok(*september(invoice=HEADER + "2025-09,,1234.56\n")).stdout
    assert gputally.ok(*september(invoice=text)).stdout == clean


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            HEADER + "2025-09,,€12.00\n",
            'invoice.csv:2: column amount: "€12.00" is not an amount in',
        ),
        ("month,amount,currency\n2025-09,1,EUR\n", ":2: column currency: the invoice is in EUR"),
        ("month,amount (EUR)\n2025-09,1\n", "the invoice is in EUR, and the bill in USD"),
        ("Amounts in EUR\n" + HEADER + "2025-09,,1\n", "the title says that the invoice is in EUR"),
        (FOCUS + "2025-09-01T00:00:00Z,i-0fast,,1,EUR\n", ":2: column currency: the invoice is in"),
        (HEADER + '2025-09,,"1,234"\n', ':2: column amount: "1,234" could be'),
        (HEADER + "2025-09,,1.234\n", ':2: column amount: "1.234" could be in thousands'),
        (HEADER + "2025-09,fast,\n", ":2: column amount: the cell is empty"),
        (HEADER + "Sep-25,,1\n", ':2: column month: "Sep-25" is not a month'),
        (HEADER + "9/1/2025,,1\n", "could be day/month or month/day"),
        (HEADER + "2025-09,,1\nTotal,,3\n", ':3: column amount: "3" stands as a total'),
        (HEADER + "2025-09,fast,1\n2025-09,slow,2\n2025-09,,3\n", ":4: column pool: the cell is"),
        (HEADER + "2025-10,,1\n", "the invoice has nothing for 2025-09"),
        (HEADER, "the invoice has no amounts"),
        ("month,pool\n2025-09,fast\n", "column amount: the header lacks it"),
        (FOCUS + "2025-09-01T00:00:00Z,i-0fast,,,USD\n", ":2: column EffectiveCost"),
    ],
)
def test_a_doubtful_invoice_is_refused_by_its_cell(gputally, september, text, message):
    done = gputally(*september(invoice=text))
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_an_invoice_needs_whole_months(gputally, ledger, tmp_path):
    invoice = written(tmp_path / "i.csv", HEADER + "2025-09,,1\n2025-10,,2\n")
    report = ["report", "--ledger", ledger, "--price", "1", "--invoice", invoice]
    both = gputally.json(*report, "--start", "2025-09-01", "--end", "2025-11-01")
    assert both["total"]["cost"] == "3.00"
    done = gputally(*report, "--start", "2025-09-01", "--end", "2025-09-08")
    assert done.returncode == 2
    assert "--month 2025-09" in done.stderr


def test_a_day_of_samples_meets_the_whole_invoice_with_a_warning(gputally, tmp_path):
    metrics = samples(tmp_path / "m.om", SEP + DAY, SEP + 2 * DAY)
    invoice = written(tmp_path / "i.csv", HEADER + "2025-09,,3600\n")
    bill = gputally.json("report", metrics, "--price", "1", "--invoice", invoice)
    assert 24 <= costs(bill["rows"])["held vision"] < 25
    assert bill["total"]["cost"] == "3600.00"
    assert any("the effective price is too high" in text for text in bill["warnings"])


def test_a_focus_export_is_matched_to_nodes_by_provider_id(gputally, september):
    rows = [
        "arn:aws:ec2:us-east-1:1:instance/i-0fast,,1500.004999999999",
        "i-0fast,,-1.5E+1",
        "//compute.googleapis.com/projects/7/zones/zone-a/instances/42,node-slow,1440",
        f"{SCALE_SET},,700",
        "arn:aws:s3:::logs,,9.5",
        ",,-2",
    ]
    invoice = FOCUS + "".join(f"2025-09-01T00:00:00Z,{row},USD\n" for row in rows)
    invoice += "2025-10-01T00:00:00Z,i-0fast,,999,USD\n"
    matched = DIRECT | {"reconciliation fast": 45, "reconciliation spare": -20}
    bill = gputally.json(*september(invoice=invoice))
    assert costs(bill["rows"]) == matched | {"reconciliation": Decimal("7.50")}
    assert bill["invoice"]["unmatched"]["lines"][0]["name"] == "arn:aws:s3:::logs"
    assert costs(gputally.json(*september("--matched-only", invoice=invoice))["rows"]) == matched
    spread = gputally.json(*september("--spread", invoice=invoice))
    assert costs(spread["rows"])["reconciliation"] == Decimal("7.50")


@pytest.mark.parametrize("count", [60_000, pytest.param(1_000_000, marks=pytest.mark.full)])
def test_a_long_focus_export_streams(gputally, september, tmp_path, count):
    with (tmp_path / "focus.csv").open("w") as file:
        file.write(FOCUS)
        for row in range(count):
            resource = "i-0fast" if row % 10 == 0 else f"arn:aws:ec2:us-east-1:1:volume/v-{row:040}"
            file.write(f"2025-09-01T00:00:00Z,{resource},,0.0012345678901,USD\n")
    arguments = september("--invoice", file.name, "-o", tmp_path / "bill.csv")
    # A child's peak starts from its parent's size, so a small parent measures it.
    done = subprocess.run(
        [require("time"), "--format", "%M", gputally.path, *arguments],
        capture_output=True,
        text=True,
        check=True,
    )
    assert int(done.stderr.split()[-1]) < 128 * 1024
    assert total(records((tmp_path / "bill.csv").read_text())) == round(
        Decimal("0.0012345678901") * count, 2
    )


@pytest.mark.parametrize(
    ("pools", "spread"),
    [
        pytest.param("", {"held search": 960, "held vision": 480, "free": -1440}, id="one pool"),
        pytest.param(POOLS, {"held search": 720, "free": -720}, id="a pool with no holder stays"),
        pytest.param(
            "pools: {label: example.com/pool, dedicated: {slow: vision, spare: lab}}",
            {"held vision": 720, "held lab": 720, "free": -1440},
            id="a dedicated pool goes to its team",
        ),
    ],
)
def test_spreading_stays_within_a_pool_and_apart_from_direct(gputally, september, pools, spread):
    arguments = september("--spread", config="prices: 1\n" + pools)
    bill = gputally.json(*arguments)
    assert costs(bill["rows"], "direct_cost") == DIRECT
    assert costs(bill["rows"], "spread_cost") == spread
    assert total(bill["rows"]) == Decimal(bill["total"]["cost"]) == 3600
    own = gputally.json(*arguments, "--team", "search")
    assert Decimal(own["total"]["cost"]) == 1440 + spread.get("held search", 0)


@pytest.mark.parametrize("seed", range(8))
def test_rows_statements_and_focus_each_sum_to_the_invoice(gputally, september, tmp_path, seed):
    dice = random.Random(seed)
    pools = dice.sample(["fast", "slow", "spare", "", "gone"], dice.randint(1, 5))
    lines = [(pool, Decimal(dice.randint(-50_000, 300_000)) / 100) for pool in pools]
    invoice = HEADER + "".join(f"2025-09,{pool},{amount:.2f}\n" for pool, amount in lines)
    flags = [flag for bit, flag in enumerate(["--spread", "--effective-price"]) if seed >> bit & 1]
    flags += ["--by", dice.choice(["team", "pod", "pool,day", "node,workload"])]
    config = f"prices: {dice.uniform(0.1, 9):.4f}\n" + POOLS
    arguments = september(*flags, invoice=invoice, config=config)

    paid = sum(amount for _, amount in lines)
    assert total(gputally.json(*arguments, "--statements", tmp_path / "out")["rows"]) == paid
    assert total(records(gputally.ok(*arguments, "--format", "csv").stdout)) == paid
    focus = records(gputally.ok(*arguments, "--format", "focus").stdout)
    assert total(focus, "BilledCost") == total(focus, "EffectiveCost") == paid
    assert sum(total(records(f.read_text())) for f in (tmp_path / "out").glob("*.csv")) == paid


def test_a_statement_explains_the_change_and_shows_no_other_team(gputally, ledger, tmp_path):
    config = written(
        tmp_path / "c.yaml",
        "prices: [{per_gpu_hour: 1}, {per_gpu_hour: 2, from: 2025-10-01}]\n"
        'teams: {"../<b>=x": search, sight: vision}\nbudgets: {sight: 1000}\n',
    )
    out = tmp_path / "out"
    gputally.ok(
        "report", "--ledger", ledger, "--month", "2025-10", "--config", config, "--statements", out
    )
    stems = ["%2E.%2F%3Cb%3E%3Dx", "_platform", "sight"]
    assert sorted(os.listdir(out)) == [f"{s}.{end}" for s in stems for end in ["csv", "html"]]
    (line,) = records((out / "sight.csv").read_text())
    want = {"workload": "Pod/vision-fast", "cost": "1488.00", "previous_cost": "720.00"}
    want |= {"change": "768.00", "change_from_hours": "24.00", "change_from_price": "744.00"}
    assert want.items() <= line.items()
    assert line["waste"].startswith("idle")
    page = (out / "sight.html").read_text()
    assert all(word in page for word in ["+768.00", "vision-fast", "idle", "Budget", "Over"])
    assert not any(word in page for word in ["search", "&lt;b&gt;"])
    other = (out / f"{stems[0]}.html").read_text()
    assert not any(word in other for word in ["<b>=x", "vision-", "sight"])


@pytest.mark.parametrize(
    ("budget", "condition", "status"),
    [
        ("480", "over-budget", 0),
        ("479.99", "over-budget", 3),
        ("{default: 1, 2025-10: 500}", "over-budget", 0),
        ("1487", "projected-over-budget", 3),
        ("1488", "projected-over-budget", 0),
        ("1488", "over-budget,incomplete", 3),
        ("{2025-01: 5}", "over-budget", 2),
    ],
)
def test_a_budget_is_checked_ten_days_in(gputally, tmp_path, budget, condition, status):
    config = written(tmp_path / "c.yaml", f"prices: 1\nbudgets:\n  search: {budget}\n")
    report = ["report", samples(tmp_path / "m.om", OCT, OCT + 10 * DAY), "--config", config]
    assert gputally(*report, "--month", "2025-10", "--fail-on", condition).returncode == status
    if status != 2:
        (state,) = gputally.json(*report, "--month", "2025-10")["budgets"]
        assert (state["team"], state["spent"], state["projected"]) == (
            "search",
            "480.00",
            "1488.00",
        )


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("pools: {dedicated: {a: b}}", 'c.yaml:1: "pools" needs the node label'),
        ("pools: {lable: x}", 'Did you mean "label"?'),
        ("budgets: {search: 5.000}", "could be"),
        ("budgets: {search: {Smarch: 5}}", '"Smarch" is not a month'),
        ("budgets: [{team: a, amount: 1}, {team: a, amount: 2}]", "has this budget already"),
        ("budgets: {search: -5}", "is negative"),
    ],
)
def test_a_mistake_in_pools_or_budgets_is_named(gputally, september, config, message):
    done = gputally(*september(config=config))
    assert done.returncode == 2
    assert message in done.stderr


def test_masked_statements_name_no_namespace(gputally, september, tmp_path):
    config = "prices: 1\nbudgets: {search: 1}\n"
    config += "pools: {label: example.com/pool, dedicated: {spare: vision}}"
    arguments = september("--mask", "--spread", "--statements", tmp_path / "out", config=config)
    bill = gputally.json(*arguments, env={"GPUTALLY_MASK_KEY": "0123456789abcdef" * 4})
    assert sorted(costs(bill["rows"]).values()) == [1440, 2160]
    assert bill["budgets"][0]["spent"] == "2160.00"
    everything = str(bill) + "".join(f.name + f.read_text() for f in (tmp_path / "out").iterdir())
    assert "search" not in everything
    assert "vision-" not in everything
