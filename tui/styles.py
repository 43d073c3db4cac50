"""The app's styles. They use only the terminal's own 16 colours, and nothing is told by colour alone.

Cyan is the app's own: keys, the query, your source lines, and plain charts. Each other colour is one kind of work.
Red is time lost, and so also what got worse; green is the work that a model is for, and so also what got better.
"""

from rich.style import Style

from proftui.work_kinds import WorkKind

PLAIN = Style()
DIM = Style(dim=True)
BOLD = Style(bold=True)
ACCENT = Style(color="cyan")
KEY = Style(color="cyan", bold=True)
CURSOR = Style(reverse=True)
CHOSEN = Style(color="cyan", reverse=True, bold=True)
SELECTED = Style(reverse=True, bold=True, underline=True)
FRAME = Style(color="bright_black")
GOOD = Style(color="green")
BAD = Style(color="red")
BADGE = Style(color="red", reverse=True, bold=True)

WORK = {
    WorkKind.MATRIX: GOOD,
    WorkKind.COMPUTE: Style(color="blue"),
    WorkKind.DATA: Style(color="yellow"),
    WorkKind.COMMUNICATION: Style(color="magenta"),
    WorkKind.LOST: BAD,
    WorkKind.HOST: DIM,
}
