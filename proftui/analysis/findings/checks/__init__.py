"""Every check. Each module lists its own, and the first to blame some time keeps it from all that follow."""

from proftui.analysis.findings.checks import (
    attention,
    communication,
    copies,
    idle,
    kernels,
    precision,
    providers,
    purposes,
    recording,
    runs,
    setting_up,
    untraced,
)

# From the most particular causes to the most general.
CHECKS = (
    *setting_up.CHECKS,
    *purposes.CHECKS,
    *providers.CHECKS,
    *communication.CHECKS,
    *copies.CHECKS,
    *attention.CHECKS,
    *precision.CHECKS,
    *recording.CHECKS,
    *untraced.CHECKS,
    *runs.CHECKS,
    *idle.CHECKS,
    *kernels.CHECKS,
)
