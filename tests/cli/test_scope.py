"""Which runs the summary and the printed tables cover, and the notes on options."""

from tests.conftest import CONSTRUCTED, SAMPLES
from tests.support.builder import Kineto

CNN = SAMPLES / "ort132-cnn-unoptimized.json"


def test_the_summarys_lists_leave_out_warm_up(cli):
    assert "Flatten" in cli(CNN, "--view", "type", "-l", 2).out
    operators = cli(CNN).out.partition("Operators by self time, a run\n")[2].splitlines()
    assert [line.split()[0] for line in operators[:2]] == ["Conv", "BatchNormalization"]


def test_the_summarys_lists_leave_out_work_from_before_the_runs(cli, tmp_path):
    trace = Kineto().add("kernel", "early", 0, 700, pid=0, tid=7, device=0, stream=7, correlation=1)
    trace.correlation = 10
    trace.step(0, 10, 1500).op("aten::mm", 20, 10).kernel("gemm", 700, 300, 22)
    printed = cli(trace.write(tmp_path / "trace.json")).out
    assert "aten::mm    300.0 us  100.0%" in printed and "launched before recording" not in printed


def test_a_printed_total_says_how_much_is_warm_up(cli):
    totals = [cli(CNN, "--view", "type", "-q", query, "--format", "json").rows for query in ("run=0", "")]
    warm_up, whole = (sum(row["self_us"] for row in rows) for rows in totals)
    for words in (("--view", "type"), ("--view", "node"), ("-t",)):
        assert cli(CNN, *words).out.splitlines()[-1].startswith(f"total, {warm_up / whole:.0%} warm-up")
    assert "warm-up" not in cli(CNN, "--view", "type", "-q", "run=warm").out


def test_a_groups_rule_that_matches_nothing_gets_a_note(cli, tmp_path):
    groups = tmp_path / "groups.toml"
    groups.write_text("[[group]]\nname = 'mine'\nmatch = 'flash'\n[[group]]\nname = 'typo'\nmatch = 'falsh'\n")
    ranks = [CONSTRUCTED / f"kineto-training-rank-{rank}.json.gz" for rank in (0, 1)]
    for traces in (ranks[:1], ranks, ["diff", *ranks]):
        outcome = cli(*traces, "--groups", groups, "--view", "group", "--strict")
        assert outcome.status == 0
        assert outcome.err == "note: the rule for group typo matches nothing that an earlier rule leaves: falsh\n"
