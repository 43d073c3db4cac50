"""`proftui TRACE` and `proftui diff`: chooses between the app and printed tables."""

import argparse

from proftui.cli import console, process


def open_traces(args: argparse.Namespace) -> int:
    """Return the exit status. Each branch imports only what it needs: start-up is most of a small trace's time."""
    if args.completion:
        from proftui.cli.completion import completion_script

        console.emit([completion_script(args.completion)])
        return 0
    if args.clear_cache:
        from proftui.parsers import cache

        console.tell(f"removed {cache.clear() / 1e6:,.1f} MB from {cache.folder()}")
        if not args.traces:
            return 0
    if _asks_for_text(args) or not process.can_browse():
        from proftui.cli.report import report

        return report(args)
    from proftui.cli.browse import browse

    return browse(args)


def _asks_for_text(args: argparse.Namespace) -> bool:
    is_set = args.view or args.preset or args.output or args.format or args.columns or args.strict
    return bool(is_set) or args.limit is not None or args.fail_above is not None
