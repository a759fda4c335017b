"""Completion: what the programs answer, and what the real shells make of it at a Tab."""

import os
import pty
import re
import select
import subprocess

import pytest
from support.node import AGENT, PATIENCE_SECONDS
from support.peers import require


def offered(gputally, line):
    answer = gputally.ok("__complete", *line.split(" ")).stdout
    return [offer.split("\t")[0] for offer in answer.splitlines()]


@pytest.mark.parametrize(
    ("line", "want"),
    [
        ("rep", ["report"]),
        ("ledger ba", ["backup"]),
        ("report --prom", ["--prometheus"]),
        ("report --basis ", ["memory", "slots", "max"]),
        ("report --basis=m", ["memory", "max"]),
        ("report --config ", [":files"]),
        ("report --mask ", [":files"]),
        ("demo --write ", [":folders"]),
        ("report --prometheus ", []),
        ("report --cluster --basis --prom", ["--prometheus"]),
        ("report --nonsense=", []),
        ("nonsense nonsense", []),
        ("completion ", ["bash", "zsh", "fish"]),
    ],
)
def test_what_is_offered(gputally, line, want):
    assert offered(gputally, line) == want


def test_every_command_and_flag_in_the_help_is_offered(gputally):
    def check(command):
        page = gputally.ok(*command, "--help").stdout
        line = "".join(f"{word} " for word in command)
        flags = re.findall(r"^  (?:-\w,)?(--[\w-]+)", page, re.MULTILINE)
        assert "--help" in flags
        assert sorted(offered(gputally, f"{line}--")) == sorted(flags)
        inner = re.findall(r"^  ([a-z]+) ", page.partition("\nCommands:\n")[2], re.MULTILINE)
        assert not inner or offered(gputally, line) == inner
        return [command, *(found for name in inner for found in check([*command, name]))]

    assert ["ledger", "backup"] in check([])


@pytest.mark.parametrize("words", [[], ["powershell"]])
def test_an_unknown_shell_is_wrong_usage(gputally, words):
    done = gputally("completion", *words)
    assert (done.returncode, done.stdout) == (2, "")
    assert "zsh" in done.stderr


# Each shell's command, and how it loads a program's script.
SHELLS = {
    "bash": (["--norc", "-i"], "source <({} completion bash)"),
    "zsh": (["-f", "-i"], "autoload compinit; compinit -u -D; source <({} completion zsh)"),
    "fish": (["--no-config", "-i"], "{} completion fish | source"),
}
TABS = {
    "gputally repo": "gputally|report",
    "gputally ledger ba": "gputally|ledger|backup",
    "gputally report --prom": "gputally|report|--prometheus",
    "gputally report --basis sl": "gputally|report|--basis|slots",
    "gputally report --basis=sl": "gputally|report|--basis=slots",
    "gputally report --config my": "gputally|report|--config|my prices.yaml",
    "gputally report --config=my": "gputally|report|--config=my prices.yaml",
    "gputally demo --write fl": "gputally|demo|--write|fleet/",
    "gputally-agent snapshot --format pro": "gputally-agent|snapshot|--format|prometheus",
}


@pytest.mark.parametrize(
    "shell", ["bash", *(pytest.param(name, marks=pytest.mark.full) for name in ("zsh", "fish"))]
)
def test_a_tab_completes_the_line(shell, tmp_path):
    (tmp_path / "my prices.yaml").touch()
    (tmp_path / "fleet").mkdir()
    (tmp_path / "flat").touch()
    flags, load = SHELLS[shell]
    env = {"PATH": f"{AGENT.parent}:{os.defpath}", "HOME": str(tmp_path), "TERM": "xterm"}
    keyboard, terminal = pty.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal)
    command = ["setsid", "--ctty", require(shell), *flags]
    process = subprocess.Popen(command, cwd=tmp_path, env=env, **streams)

    def enter(keys):
        """Types a line that ends by printing, and returns the words that it printed."""
        os.write(keyboard, f"{keys} END\n".encode())
        screen = b""
        while not (printed := re.search(rb"((?:<[^<>%]*>)*)<END>", screen)):
            assert select.select([keyboard], [], [], PATIENCE_SECONDS)[0], screen
            screen += os.read(keyboard, 4096)
        return printed[1].decode().strip("<>").replace("><", "|")

    try:
        enter(f"{load.format('gputally')}; {load.format('gputally-agent')}; printf '<%s>'")
        # Ctrl-A and Ctrl-E go to the line's ends, so that it is printed and not run.
        got = {line: enter(f"{line}\t\x01printf '<%s>' \x05").rstrip("/") for line in TABS}
        assert got == {line: want.rstrip("/") for line, want in TABS.items()}
    finally:
        process.kill()
        process.wait()
        os.close(keyboard)
        os.close(terminal)
