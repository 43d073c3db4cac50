"""The report of one page, in HTML and in Markdown."""

import os
import shutil
import subprocess
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from tests.conftest import CONSTRUCTED, SAMPLES
from tests.support.builder import Kineto, Ort

RECORDING = SAMPLES / "slow-training"
SNAPSHOTS = [SAMPLES / "snapshots" / f"oom-{name}.pickle" for name in ("too-big", "fragmented")]
HOSTILE = [
    "<script>document.title='ran'</script>",
    '"><img src=//example.invalid/x>',
    "</table></details>**a** [b](http://example.invalid) @someone #1 | `c`",
    "# heading\n- item\x1b",
]
OWN_TAGS = {
    *("html", "meta", "title", "style", "h1", "h2", "h3", "p", "ul", "ol", "li", "div", "span", "i", "small", "br"),
    *("article", "section", "table", "thead", "tbody", "tr", "th", "td", "svg", "path", "footer", "pre", "code"),
    *("strong", "details", "summary", "blockquote", "head", "body"),
}
SUBJECTS = {
    "trace": ((RECORDING,), ["140.4 ms a step", "could save 59.2 ms (44%)", "train.py:18 in __getitem__", "aten::mm"]),
    "job": ((SAMPLES / "torch213-gloo-rank-3-slow",), ["Rank 3 is the straggler", "Ranks, working and waiting"]),
    "comparison": (
        ("diff", SAMPLES / "ort132-cnn-unoptimized.json", SAMPLES / "ort132-cnn-optimized.json"),
        ["783.8 to 533.8 us a run", "Before: ", "After: ", "BatchNormalization"],
    ),
    "snapshot": ((SNAPSHOTS[0],), ["Memory ran out", "Memory over time", "project/fit.py:47 in step"]),
    "two snapshots": (("diff", *SNAPSHOTS), ["What changed"]),
    "totals": ((CONSTRUCTED / "nvprof-summary.csv",), ["only totals"]),
}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data.replace("\u2060", "")


def rendered(path):
    text = path.read_text()
    return Page(MarkdownIt("commonmark").enable("table").render(text) if path.suffix == ".md" else text)


@pytest.fixture
def hostile(tmp_path):
    trace = Kineto()
    for step in range(3):
        trace.step(step, 1000 * step, 900)
        for place, name in enumerate(HOSTILE):
            start = 1000 * step + 200 * place
            trace.op(name, start + 1, 150).kernel(name, start + 10, 100, launched=start + 5)
    trace.write(path := tmp_path / "<b>```.json")
    return path


@pytest.mark.parametrize("suffix", ["html", "md"])
@pytest.mark.parametrize("subject", SUBJECTS)
def test_a_page_has_the_verdict_the_tables_and_its_command(cli, tmp_path, subject, suffix):
    words, expected = SUBJECTS[subject]
    path = tmp_path / f"report.{suffix}"
    assert cli(*words, "-o", path).status == 0
    page = rendered(path)
    for text in (*expected, f"-o {path}"):
        assert text.lower() in page.text.lower()


@pytest.mark.parametrize("suffix", ["html", "md"])
def test_trace_text_stays_text(cli, tmp_path, hostile, suffix):
    cli(hostile, "-o", path := tmp_path / f"report.{suffix}")
    page = rendered(path)
    assert page.tags <= OWN_TAGS and not page.attributes & {"src", "href"}
    assert all(name in page.text for name in (*HOSTILE[:3], r"# heading\n- item\x1b", hostile.name))


def test_markdown_mentions_no_one_and_links_nowhere(cli, tmp_path, hostile):
    cli(hostile, "-o", path := tmp_path / "report.md")
    assert not any(text in path.read_text() for text in ("@someone", "http://", "#1"))


def test_long_names_and_many_runs_make_no_large_page(cli, tmp_path):
    trace = Ort()
    for run in range(2000):
        name = f"/{run}" + "&" * 3000
        trace.node(f"{name}/node", name, 100 * run + 1, 50).run(100 * run, 90)
    cli(trace.write(tmp_path / "trace.json"), "-o", path := tmp_path / "report.html")
    assert "2,000 runs" in path.read_text() and path.stat().st_size < 300_000


def test_with_a_view_the_page_is_that_whole_table(cli, tmp_path):
    cli(RECORDING, "--view", "type", "-o", path := tmp_path / "types.html")
    rows = cli(RECORDING, "--view", "type", "--format", "json").rows
    assert path.read_text().count("<tr>") == len(rows) + 1 and "What to change" not in path.read_text()


@pytest.mark.skipif(not shutil.which("chromium"), reason="no chromium on PATH")
def test_a_browser_shows_the_names_and_runs_nothing(cli, tmp_path, hostile):
    cli(hostile, "-o", path := tmp_path / "report.html")
    flags = ["--headless", "--disable-gpu", "--no-first-run", f"--user-data-dir={tmp_path / 'profile'}"]
    offline = ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    command = ["chromium", *flags, *offline, *as_root, "--dump-dom", path.as_uri()]
    page = Page(subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout)
    assert page.tags <= OWN_TAGS and HOSTILE[0] in page.text and f"{hostile.name} - proftui" in page.text
