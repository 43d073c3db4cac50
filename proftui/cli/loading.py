"""Arguments to the options and the request that analysis takes."""

import argparse

from proftui.analysis.matching import checked
from proftui.analysis.opening import Options
from proftui.analysis.query import Query
from proftui.analysis.request import Request


def options_of(args: argparse.Namespace) -> Options:
    groups = None
    if args.groups:
        from proftui.analysis.kernels.groups import Groups

        groups = Groups.from_file(args.groups)
    return Options(args.jobs, not args.no_cache, groups, args.scheduler)


def request_of(args: argparse.Namespace) -> Request:
    query = Query()
    for text in args.query:
        query &= checked(text)
    return Request(query, args.measure, args.sort, args.reverse)
