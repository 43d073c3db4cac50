"""The kind of work of each kernel and each op."""

import polars as pl

from proftui.analysis.core.cache import once
from proftui.analysis.core.profile import Profile
from proftui.parsers.names import Role
from proftui.work_kinds import WorkKind, kind_of_group

_KIND_OF_ROLE = {
    **dict.fromkeys((Role.DATA_LOADING, Role.SAVING, Role.PROVIDER_COPY, Role.BLOCKING_COPY), WorkKind.DATA),
    Role.COMMUNICATION: WorkKind.COMMUNICATION,
    **dict.fromkeys((Role.DEVICE_SYNC, Role.STREAM_SYNC, Role.EVENT_SYNC, Role.POLL), WorkKind.LOST),
    **dict.fromkeys((Role.COMPILING, Role.GARBAGE_COLLECTION, Role.PROFILER), WorkKind.LOST),
}


def _kinds_of_groups(groups: pl.Series) -> pl.Series:
    kinds = {group: kind_of_group(group).value for group in groups.drop_nulls().unique()}
    return groups.replace_strict(kinds, default=WorkKind.HOST.value, return_dtype=pl.String)


@once
def kinds_of_kernels(profile: Profile) -> pl.Series:
    return _kinds_of_groups(profile.kernels["builtin_group"])


@once
def kinds_of_ops(profile: Profile) -> pl.Series:
    """Go by an op's role. Without one, go by the kernels that its type mostly launches, or else by its group."""
    ops = profile.ops
    by_role = {role.value: kind.value for role, kind in _KIND_OF_ROLE.items()}
    of_role = ops["role"].replace_strict(by_role, default=None, return_dtype=pl.String)
    if not profile.has_work:
        return of_role.fill_null(_kinds_of_groups(profile.op_groups))
    work = profile.work
    launched = work.select("dur_ns", "kernel", type=ops["type"][profile.spans["op"][work["owner"]]])
    launched = launched.group_by("type", "kernel").agg(pl.sum("dur_ns")).drop_nulls("type")
    main = launched.group_by("type").agg(pl.col("kernel").sort_by("dur_ns", "kernel").last())
    by_type = pl.repeat(WorkKind.HOST.value, len(ops), eager=True)
    by_type.scatter(main["type"], kinds_of_kernels(profile)[main["kernel"]])
    return of_role.fill_null(by_type[ops["type"]])


@once
def kinds_by_name(profile: Profile) -> dict[str, WorkKind]:
    """Give the kind of each op and kernel that is more than the host's own time."""
    names = pl.concat([profile.ops["name"], profile.kernels["name"]])
    kinds = pl.concat([kinds_of_ops(profile), kinds_of_kernels(profile)])
    is_work = kinds != WorkKind.HOST.value
    return dict(zip(names.filter(is_work), map(WorkKind, kinds.filter(is_work)), strict=True))
