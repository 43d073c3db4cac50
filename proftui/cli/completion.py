"""Completion scripts for shells, made from the argument parsers."""

import argparse

import shtab

from proftui.cli.arguments import main_parser
from proftui.cli.commands import COMMANDS

_PATHS = ("traces", "input", "baseline", "groups", "output", "runtime", "filename", "folder", "model", "inputs")
# shtab offers either commands or files as the first word. Its bash script can be told to offer both.
_FILES_TOO = "\n_shtab_proftui_pos_0_COMPGEN=_shtab_compgen_files\n"
_MOST_TYPED_TRACES = 16


def completion_script(shell: str) -> str:
    # Outside bash, shtab offers files for the first trace only.
    if shell == "tcsh":
        return str(shtab.complete(_with_paths(main_parser()), shell)).replace("'p/*/()/'", "'p/*/f/'")
    if shell == "zsh":
        parser = main_parser()
        for _ in range(_MOST_TYPED_TRACES):
            parser.add_argument("traces", nargs="?", help="another trace")
        return str(shtab.complete(_with_paths(parser), shell))
    first_word = argparse.ArgumentParser("proftui", add_help=False)
    commands = first_word.add_subparsers()
    for name, command in COMMANDS.items():
        commands.add_parser(name, parents=[_with_paths(command.parser())], add_help=False, help=command.help)
    whole = argparse.ArgumentParser("proftui", parents=[first_word, _with_paths(main_parser())], add_help=False)
    return str(shtab.complete(whole, shell)) + _FILES_TOO


def _with_paths(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    for action in parser._actions:  # shtab's documented way to mark paths
        if action.dest in _PATHS:
            action.complete = shtab.FILE  # type: ignore[attr-defined]
    return parser
