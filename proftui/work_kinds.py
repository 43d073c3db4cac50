"""The few kinds of work that every picture is coloured by, so that a colour has one meaning everywhere."""

from enum import StrEnum


class WorkKind(StrEnum):
    MATRIX = "matrix work"
    COMPUTE = "compute"
    DATA = "moving data"
    COMMUNICATION = "communication"
    LOST = "waits and overhead"
    HOST = "other host time"


MATRIX_GROUPS = ("gemm", "conv", "attention", "recurrent")
_KIND_OF_GROUP = {
    **dict.fromkeys(MATRIX_GROUPS, WorkKind.MATRIX),
    "memcpy": WorkKind.DATA,
    **dict.fromkeys(("nccl", "gloo", "c10d"), WorkKind.COMMUNICATION),
}


def kind_of_group(group: str | None) -> WorkKind:
    """Classify a group of kernels or operators. What is in no group is the host's."""
    if group is None:
        return WorkKind.HOST
    return _KIND_OF_GROUP.get(group, WorkKind.COMPUTE)
