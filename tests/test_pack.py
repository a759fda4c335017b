"""`pack`: its answers beside a separate checker and brute force, and the tables that it reads."""

import csv
import io
import itertools
import random
from fractions import Fraction

import pytest
from support.pack_checker import (
    MIG,
    Node,
    Pod,
    best_on_nodes,
    check,
    fewest_cards,
    openb_nodes,
    openb_pods,
)


def pod_table(pods):
    rows = [
        f"{p.name},{'' if p.mig else float(p.gpus)},{p.cpu},{p.memory},"
        f"{'|'.join(p.models)},{p.mig}\n"
        for p in pods
    ]
    return "name,gpus,cpu_milli,memory_mib,gpu_spec,mig_profile\n" + "".join(rows)


def node_table(nodes):
    rows = [f"{n.name},{n.cards},{n.cpu},{n.memory},{n.model}\n".replace("inf", "") for n in nodes]
    return "name,gpus,cpu_milli,memory_mib,model\n" + "".join(rows)


def shares(*thousandths):
    return [Pod(f"p{i}", Fraction(size, 1000)) for i, size in enumerate(thousandths)]


def instances(profiles):
    return [Pod(f"m{i}", mig=profile) for i, profile in enumerate(profiles)]


@pytest.fixture
def pack(gputally, tmp_path):
    """Packs, and checks the answer."""

    def run(pods, nodes=(), model="", limit="10s"):
        flags = ["--time-limit", limit] + (["--model", model] if model else [])
        if nodes:
            (tmp_path / "nodes.csv").write_text(node_table(nodes))
            flags += ["--nodes", tmp_path / "nodes.csv"]
        answer = gputally.json("pack", "--pods", "-", *flags, stdin=pod_table(pods))
        check(answer, pods, nodes, model)
        return answer

    return run


@pytest.mark.parametrize(
    ("name", "dedicated", "cards"), [("default", 7433, 6320), ("gpushare100", 7064, 4482)]
)
def test_openb_meets_its_bound(gputally, shared, name, dedicated, cards):
    path = shared / f"data/openb/openb_pod_list_{name}.csv"
    answer = gputally.json("pack", "--pods", path)
    check(answer, openb_pods(path))
    assert (answer["cards"], answer["lower_bound"], answer["optimal"]) == (cards, cards, True)
    assert (answer["dedicated_cards"], answer["unplaced"]) == (dedicated, [])


def test_openb_on_its_nodes_allocates_more_than_online_placement(gputally, shared):
    pods_path = shared / "data/openb/openb_pod_list_default.csv"
    nodes_path = shared / "data/openb/openb_node_list_gpu_node.csv"
    answer = gputally.json("pack", "--pods", pods_path, "--nodes", nodes_path)
    pods = openb_pods(pods_path)
    check(answer, pods, openb_nodes(nodes_path))
    unplaced = set(answer["unplaced"])
    allocated = sum(pod.gpus for pod in pods if pod.name not in unplaced) / 6212
    assert allocated > 0.9539
    assert answer["allocated"] == pytest.approx(allocated, abs=1e-6)


@pytest.mark.parametrize("seed", range(25))
def test_cards_agree_with_brute_force(pack, seed):
    rng = random.Random(seed)
    pods = shares(*(rng.randint(180, 520) for _ in range(rng.randint(5, 10))), 2000, 0)
    answer = pack(pods)
    assert answer["cards"] == answer["lower_bound"] == fewest_cards(pods)


@pytest.mark.parametrize("seed", range(40))
def test_nodes_agree_with_brute_force(pack, seed):
    rng = random.Random(seed)
    sizes = [0, 250, 300, 400, 450, 600, 700, 1000, 2000]
    pods = [
        Pod(
            f"p{i}",
            Fraction(rng.choice(sizes), 1000),
            rng.randint(0, 5),
            rng.randint(0, 5),
            rng.choice([(), (), ("T4",), ("L4",), ("T4", "L4")]),
        )
        for i in range(6)
    ]
    nodes = [
        Node(f"n{i}", rng.randint(0, 4), rng.randint(5, 16), rng.randint(5, 16), model)
        for i, model in enumerate(rng.choices(["T4", "L4", "L40"], k=3))
    ]
    answer = pack(pods, nodes)
    placed = [pod for pod in pods if pod.name not in answer["unplaced"]]
    found = sum(pod.gpus for pod in placed), len(placed), -answer["nodes"], -answer["cards"]
    assert found == best_on_nodes(pods, nodes)
    assert answer["optimal"]
    assert answer["lower_bound"] <= fewest_cards(placed)


@pytest.mark.parametrize("parts", [1000, 1_000_000])
def test_hundreds_of_sizes_never_raise_the_bound_above_a_known_packing(pack, parts):
    rng = random.Random(parts)
    pods = []
    for card in range(100):
        cuts = [0, *sorted(rng.sample(range(1, parts), 2)), parts]
        pods += [Pod(f"{card}-{a}", Fraction(b - a, parts)) for a, b in itertools.pairwise(cuts)]
    answer = pack(pods, limit="1s")
    assert answer["lower_bound"] == 100
    assert answer["cards"] <= 102


def test_the_bound_sees_more_than_total_size(pack):
    answer = pack(shares(*range(340, 400)))
    assert (answer["cards"], answer["lower_bound"]) == (30, 30)


def test_no_time_still_gives_a_packing_and_claims_no_more(pack):
    pods = shares(*[400, 300, 300] * 20)
    hurried = pack(pods, limit="0")
    assert (hurried["cards"], hurried["lower_bound"], hurried["optimal"]) == (24, 20, False)
    assert pack(pods)["cards"] == 20


def test_whole_cards_of_two_models_fill_the_fewest_nodes(pack):
    pods = [Pod(f"p{i}", Fraction(2 ** (i % 4)), models=("AB"[i % 8 // 4],)) for i in range(2000)]
    nodes = [Node(f"n{i}", 8, model="AB"[i % 2]) for i in range(2000)]
    answer = pack(pods, nodes)
    assert (answer["nodes"], answer["nodes_lower_bound"], answer["optimal"]) == (938, 938, True)


def test_pods_without_a_gpu_take_cpu_and_give_way_to_those_with_one(pack):
    pods = [Pod("web", cpu=6), Pod("train", Fraction(1), cpu=6), Pod("cron", cpu=2)]
    assert pack(pods, [Node("n", 1, cpu=8)])["unplaced"] == ["web"]


@pytest.mark.parametrize("model", ["H100", "A30"])
def test_every_legal_layout_of_a_card_is_found(pack, model):
    for count in range(2, 8):
        for profiles in itertools.combinations_with_replacement(MIG[model], count):
            pods = instances(profiles)
            if sum(MIG[model][profile][0] for profile in profiles) <= 8:
                assert pack(pods, model=model)["cards"] == fewest_cards(pods, model), profiles


@pytest.mark.parametrize("model", MIG)
def test_many_instances_meet_their_bound(pack, model):
    pods = instances(random.Random(model).choices(list(MIG[model]), k=500))
    answer = pack(pods + shares(500, 500), model=model)
    assert (answer["cards"], answer["unplaced"]) == (answer["lower_bound"], [])


def test_a_card_has_one_instance_with_media_engines(pack):
    assert pack(instances(["1g.10gb+me"] * 3 + ["1g.10gb"] * 4), model="H100")["cards"] == 3


def test_instances_go_only_to_models_that_have_their_profile(pack):
    nodes = [Node(model, 1, model=model) for model in ["T4", "A30", "A100", "H100"]]
    answer = pack(instances(["2g.12gb", "3g.71gb"] + ["1g.10gb"] * 11), nodes)
    assert (answer["unplaced"], answer["nodes"]) == (["m1"], 3)


@pytest.mark.parametrize(
    ("field", "value"), [("cards", [0]), ("cards", []), ("node", "small"), ("pod", "p0")]
)
def test_the_checker_refuses_a_wrong_answer(pack, field, value):
    pods, nodes = shares(600, 600), [Node("large", 2), Node("small", 0)]
    answer = pack(pods, nodes)
    answer["placements"][0]["cards"] = [0]
    answer["placements"][1].update({"cards": [1], field: value})
    with pytest.raises(AssertionError):
        check(answer, pods, nodes)


SAME_PODS = {
    "fractions": "name,gpus\na,0.25\nb,0.75\nc,0.5\nd,0.5\n",
    "a spreadsheet": "\ufeffMy pods;\r\n\r\nName;GPUs\r\na;0,25\r\n;\r\nb;0,75\r\nc;0,5\r\nd;0,5",
    "percentages": "name\tgpus\na\t25%\nb\t75%\nc\t50 %\nd\t50%\n",
    "thousandths": "name,num_gpu,gpu_milli\na,1,250\nb,1,750\nc,1,500\nd,1,500\n",
    "memory": "name,gpu_memory\na,20GB\nb,60Gi\nc,40960MiB\nd,40 gb\n",
    "a unit in brackets": 'Pod,GPU memory (MiB)\na,"20,480"\nb,61440\nc,40960\nd,40960\n',
    "a unit in the name": "name,gpu_memory_gb\na,20\nb,60\nc,40\nd,40\n",
    "replicas": "name,gpus,replicas\na,0.25,\nb,0.75,1\nc,0.5,2\nd,8,0\n",
    "both kinds of size": "name,gpus,gpu_memory\na,0.25,\nb,1,60GB\nc,,40GB\nd,0.5,\n",
}


@pytest.mark.parametrize("form", SAME_PODS)
def test_forms_of_one_table_give_one_answer(gputally, form):
    answer = gputally.json("pack", "--pods", "-", stdin=SAME_PODS[form])
    assert (answer["cards"], answer["dedicated_cards"], answer["allocated"]) == (2, 4, 1)


@pytest.mark.parametrize(
    ("size", "flags", "cards", "said"),
    [
        ("8GB", ["--gpu-memory", "24GB"], 2, ""),
        ("40GB", [], 3, "80 GiB"),
        ("40", ["--gpu-memory", "80Gi"], 3, "read as GB"),
        ("40GB", ["--model", "H100"], 6, "81,559 MiB"),
        ("81GB", [], 0, "80 GiB"),
    ],
)
def test_memory_is_exact_and_assumptions_are_said(gputally, size, flags, cards, said):
    table = f"name,gpu_memory,replicas\na,{size},6\n"
    answer = gputally.json("pack", "--pods", "-", *flags, stdin=table)
    assert answer["cards"] == answer["lower_bound"] == cards
    assert len(answer["unplaced"]) == (0 if cards else 6)
    assert said in " ".join(answer["assumptions"])


def test_memory_is_measured_against_the_card_of_each_node(gputally, tmp_path):
    nodes = tmp_path / "nodes.csv"
    nodes.write_text("node,gpus,model,gpu_memory\nsmall,1,T4,\nlarge,1,X,48GB\n")
    table = "name,gpu_memory\na,30GB\nb,18GB\nc,15GB\nd,50GB\n"
    answer = gputally.json("pack", "--pods", "-", "--nodes", nodes, stdin=table)
    homes = {placement["pod"]: placement["node"] for placement in answer["placements"]}
    assert (homes, answer["unplaced"]) == ({"a": "large", "b": "large", "c": "small"}, ["d"])


REFUSALS = {
    "name,gpus\na,1\na,1\n": ':3: pod "a" is also on line 2',
    "name,gpus,replicas\na-2,1,\na,1,2\n": ':3: pod "a-2" is also on line 2',
    "name,gpus\n,1\n": ":2: the pod has no name",
    "name,gpus\na,-1\n": ':2: column gpus: "-1" is negative',
    "name,gpus\na,1e9\n": ':2: column gpus: "1e9" is too large',
    "name,gpus\na,nan\n": ':2: column gpus: "nan" is not a number',
    "name,gpus\na,1.5\n": ":2: 1.5 cards cannot be given to one pod",
    "name,gpus\na,10GB\n": ':2: column gpus: "10GB" is not a number of cards',
    "name,gpus\na,\n": ":2: the pod has no gpus",
    "name,gpus\na,1\nTotal,1\n": ":3: the row looks like a total",
    "name,gpu_memory\na,40960\n": ':2: column gpu_memory: "40960" is too large',
    "name,gpus,memory\na,1,64\n": ':2: column memory: "64" has no unit',
    "name,gpus,gpu_memory\na,0.5,10GB\n": ":2: the pod gives its GPU in two ways",
    "name,num_gpu,gpu_milli\na,2,500\n": ":2: column gpu_milli: 500 does not go with",
    "name,mig\na,5g.50gb\n": ":2: column mig_profile: it names no GPU instance",
    "name,gpus,replicas\na,1,150000\nb,1,150000\n": ":3: there are more than 200,000 pods",
    "name,gpus\n": "lists no pods",
}


@pytest.mark.parametrize("table", REFUSALS)
def test_a_bad_row_is_named(gputally, table):
    done = gputally("pack", "--pods", "-", stdin=table)
    assert (done.returncode, done.stdout) == (2, "")
    assert REFUSALS[table] in done.stderr


@pytest.mark.parametrize(
    ("rows", "cause"),
    [("", "lists no nodes"), ("n,0.5\n", "not a whole number"), ("n,1\nn,1\n", "also on line 2")],
)
def test_bad_nodes_are_refused(gputally, tmp_path, rows, cause):
    nodes = tmp_path / "nodes.csv"
    nodes.write_text("name,gpus\n" + rows)
    done = gputally("pack", "--pods", "-", "--nodes", nodes, stdin="name,gpus\na,1\n")
    assert done.returncode == 2
    assert cause in done.stderr


def test_table_and_csv_show_every_pod_and_keep_names_as_text(gputally):
    table = "name,gpus,gpu_memory\n=cmd(),2,\n\x1b[2Jbig,,90GB\n"
    text = gputally.ok("pack", "--pods", "-", stdin=table).stdout
    assert "1 pod on 2 cards (lower bound 2)" in text
    assert "Unplaced: 1 pod" in text
    assert "\x1b" not in text
    output = gputally.ok("pack", "--pods", "-", "--format", "csv", stdin=table).stdout
    rows = list(csv.DictReader(io.StringIO(output)))
    assert [(row["placed"], row["cards"]) for row in rows] == [("true", "0|1"), ("false", "")]
    assert rows[0]["pod"] == "'=cmd()"
