"""What each device can do at best: dense TFLOP/s by type, and the GB/s of its memory.

docs/roofline.md gives the sources. Figures with sparsity, which vendors print first, are twice these.
"""

import re
from typing import NamedTuple

from proftui.analysis.core import Profile
from proftui.analysis.kernels.traits import NEEDS_TENSOR_CORES, NEEDS_TF32
from proftui.parsers.model import Device
from proftui.parsers.model.polars_utils import has_values
from proftui.parsers.names import element_bytes


class Peaks(NamedTuple):
    fp64: float | None
    fp32: float
    tf32: float | None
    bits16: float
    bits8: float | None
    bits4: float | None
    gb_per_s: float

    def tflops(self, dtype: str, is_tf32: bool) -> float | None:
        if "float4" in dtype.lower():
            return self.bits4
        by_size = {8: self.fp64, 4: (self.tf32 if is_tf32 else self.fp32), 2: self.bits16, 1: self.bits8}
        return by_size.get(element_bytes(dtype) or 0)


# By the words in a device's name. The first row whose words are all there applies.
PEAKS = {
    "V100 PCIE": Peaks(7, 14, None, 112, None, None, 900),
    "V100S": Peaks(8.2, 16.4, None, 130, None, None, 1134),
    "V100": Peaks(7.8, 15.7, None, 125, None, None, 900),
    "T4": Peaks(None, 8.1, None, 65, 130, None, 320),
    "A10": Peaks(None, 31.2, 62.5, 125, 250, None, 600),
    "A10G": Peaks(None, 35, 35, 70, 140, None, 600),
    "A40": Peaks(None, 37.4, 74.8, 149.7, 299.3, None, 696),
    "RTX A6000": Peaks(None, 38.7, 77.4, 154.8, 309.7, None, 768),
    "A800 80GB PCIE": Peaks(19.5, 19.5, 156, 312, 624, None, 1935),
    "A800 80GB": Peaks(19.5, 19.5, 156, 312, 624, None, 2039),
    "A100 80GB PCIE": Peaks(19.5, 19.5, 156, 312, 624, None, 1935),
    "A100 80GB": Peaks(19.5, 19.5, 156, 312, 624, None, 2039),
    "A100 PG509 210": Peaks(19.5, 19.5, 156, 312, 624, None, 2039),
    "A100": Peaks(19.5, 19.5, 156, 312, 624, None, 1555),
    "L4": Peaks(None, 30.3, 60, 121, 242, None, 300),
    "L20": Peaks(None, 59.8, 59.8, 119.5, 239, None, 864),
    "L40": Peaks(None, 90.5, 90.5, 181, 362, None, 864),
    "RTX 6000 ADA": Peaks(None, 91.1, 182, 364, 728, None, 960),
    "L40S": Peaks(None, 91.6, 183, 362, 733, None, 864),
    "RTX 3090": Peaks(None, 35.6, 35.6, 71, 284, None, 936),
    "RTX 4090": Peaks(None, 82.6, 82.6, 165.2, None, None, 1008),
    "RTX 5090": Peaks(None, 104.8, 104.8, 209.5, None, None, 1792),
    "H100 PCIE": Peaks(51, 51, 378, 756, 1513, None, 2000),
    "H100 HBM3": Peaks(67, 67, 494.5, 989, 1979, None, 3350),
    "H100 NVL": Peaks(60, 60, 417.5, 835, 1671, None, 3900),
    "H800 PCIE": Peaks(None, 51, 378, 756, 1513, None, 2000),
    "H800": Peaks(None, 67, 494.5, 989, 1979, None, 3350),
    "H200 NVL": Peaks(60, 60, 417.5, 835, 1671, None, 4800),
    "H200": Peaks(67, 67, 494.5, 989, 1979, None, 4800),
    "GH200 HBM3E": Peaks(67, 67, 494.5, 989, 1979, None, 4800),
    "GH200": Peaks(67, 67, 494.5, 989, 1979, None, 4000),
    "H20": Peaks(None, 44, 74, 148, 296, None, 4000),
    "B200": Peaks(40, 80, 1125, 2250, 4500, 9000, 8000),
    "B300": Peaks(None, 75, 1125, 2250, 4500, None, 8000),
    "GB200": Peaks(40, 80, 1250, 2500, 5000, 10000, 8000),
    "GB300": Peaks(None, 80, 1250, 2500, 5000, 15000, 8000),
    "MI210": Peaks(45.3, 45.3, None, 181, 181, None, 1600),
    "MI250X": Peaks(47.9, 47.9, None, 191.5, 191.5, None, 1640),  # one of its two dies, as programs see it
    "MI300A": Peaks(122.6, 122.6, 490.3, 980.6, 1961.2, None, 5300),
    "MI300X": Peaks(163.4, 163.4, 653.7, 1307.4, 2614.9, None, 5300),
    "MI325X": Peaks(163.4, 163.4, 653.7, 1307.4, 2614.9, None, 6000),
    "MI350X": Peaks(72.1, 144.2, None, 2309.6, 4614, 9228, 8000),
    "MI355X": Peaks(78.6, 157.3, None, 2500, 5000, 10000, 8000),
}
_NO_TENSOR_CORES = r"GTX|\bT(400|500|550|600|1000|1200|2000)\b|\bMX\d{3}|\bMI(6|8|25|50|60)\b"
_FEWEST_UNITS = 200  # of a whole GPU of the MI300 series
_OTHER_CHIP = {"MIG", "PARTITION", "LAPTOP", "TI", "D"}  # a slice of the device, or one that only shares its name


def peaks_named(name: str) -> Peaks | None:
    words = set(re.findall(r"[A-Z0-9]+", name.upper()))
    if words & _OTHER_CHIP:
        return None
    return next((peaks for key, peaks in PEAKS.items() if words >= set(key.split())), None)


def _is_partition(device: Device) -> bool:
    """Tell whether this is a part of an AMD GPU. That has the whole one's name, and at most half of its units."""
    is_divisible = re.search(r"\bMI3\d\d", device.name)
    return bool(is_divisible and device.compute_units and device.compute_units < _FEWEST_UNITS)


def _device_names(profile: Profile) -> set[str]:
    devices = map(profile.trace.metadata.device, profile.work["device"].unique())
    return {_name_of(device) if device else "" for device in devices}


def _name_of(device: Device) -> str:
    return f"a partition of {device.name}" if _is_partition(device) else device.name


def peaks_of(profile: Profile) -> Peaks | None:
    """None unless the user gave them, or all the work ran on one known model."""
    if profile.options.peak:
        tflops, gb_per_s = profile.options.peak
        return Peaks(tflops, tflops, tflops, tflops, tflops, tflops, gb_per_s)
    found = set(map(peaks_named, _device_names(profile)))
    return found.pop() if len(found) == 1 else None


def unknown_device(profile: Profile) -> str:
    """Name the device whose peaks are missing."""
    named = " and ".join(sorted(filter(None, _device_names(profile))))
    return named or ("this device" if profile.has_work or profile.ops["is_offloaded"].any() else "a CPU")


def missing_peaks(profile: Profile) -> str | None:
    if peaks_of(profile) or not has_values(profile.ops["shapes"]):
        return None
    device = unknown_device(profile)
    return f"the peaks of {device} are not known; for roof_percent, give them with --peak TFLOPS,GB_PER_S"


class TensorCores(NamedTuple):
    exist: bool
    do_tf32: bool


def tensor_cores_of(profile: Profile) -> TensorCores:
    """Tell what tensor cores the device has. Where the file does not describe it, its kernels' names do."""
    device = profile.trace.metadata.device(profile.work["device"][0])
    kernels = profile.kernels["name"]
    name = device.name if device else ""
    if re.search(_NO_TENSOR_CORES, name):
        return TensorCores(exist=False, do_tf32=False)
    if instinct := re.search(r"\bMI(\d{3})", name):
        return TensorCores(exist=True, do_tf32=300 <= int(instinct[1]) < 350)
    is_amd = re.search("AMD|Radeon", name) or kernels.str.contains("^Cijk_").any()
    if device and device.compute_major and not is_amd:
        return TensorCores(exist=device.compute_major >= 7, do_tf32=device.compute_major >= 8)
    return TensorCores(
        exist=kernels.str.contains(NEEDS_TENSOR_CORES).any(), do_tf32=kernels.str.contains(NEEDS_TF32).any()
    )
