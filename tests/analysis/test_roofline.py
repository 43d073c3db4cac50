"""Bytes, peaks, and the share of the roof."""

import pytest

from proftui.analysis.metrics.peaks import PEAKS, peaks_named
from proftui.analysis.metrics.traffic import count_bytes
from tests.conftest import load
from tests.support.builder import Kineto, Ort

HALF = "c10::BFloat16"


@pytest.mark.parametrize(
    ("op_type", "shapes", "dtypes", "flops", "expected"),
    [
        ("aten::addmm", [[512], [141, 512], [512, 512], []], [HALF] * 3 + ["Scalar"], 1, 814_080),
        ("aten::mm", [[8, 4], [4, 2], [8, 2]], [HALF] * 3, 1, 2 * (32 + 8 + 16)),
        ("aten::convolution", [[10, 64, 56, 56], [64, 64, 3, 3], []], [HALF, HALF, ""], 2_312_110_080, 8_101_888),
        ("aten::_flash_attention_forward", [[16, 559, 16, 64]] * 3, [HALF] * 3, 1, 73_269_248),
        ("aten::mul", [[4, 1], [8]], [HALF, "float"], None, 8 + 32 + 128),
        ("aten::mul_", [[4, 8], [8]], [HALF, "float"], None, 64 + 32 + 64),
        ("aten::mul", [[100], []], [HALF, "double"], None, 200 + 8 + 200),
        ("aten::native_layer_norm", [[141, 512], [], [512], [512]], [HALF, "ScalarList", HALF, HALF], None, 290_816),
        ("aten::sum", [[100]], ["float"], None, 400),
        ("aiter::rmsnorm", [[491520, 128], [491520, 128], [128]], [HALF] * 3, None, 251_658_496),
        ("aten::cat", [[[2], [3]], []], ["TensorList", "Scalar"], None, None),
        ("aten::index_select", [[9, 9], [], [2]], ["float", "Scalar", "long int"], None, None),
    ],
)
def test_bytes(op_type, shapes, dtypes, flops, expected):
    assert count_bytes(op_type, shapes, ", ".join(dtypes), flops, None, None) == expected


@pytest.mark.parametrize(
    ("key", "units", "flops_a_clock", "gigahertz", "bus_bits", "gigabits_a_pin"),
    [
        ("V100", 80, 1024, 1.53, 4096, 1.754),
        ("T4", 40, 1024, 1.59, 256, 10),
        ("A10", 72, 1024, 1.695, 384, 12.5),
        ("A100", 108, 2048, 1.41, 5120, 2.43),
        ("A100 80GB", 108, 2048, 1.41, 5120, 3.186),
        ("V100S", 80, 1024, 1.597, 4096, 2.214),
        ("A10G", 80, 512, 1.71, 384, 12.5),
        ("A40", 84, 1024, 1.74, 384, 14.5),
        ("RTX A6000", 84, 1024, 1.8, 384, 16),
        ("RTX 6000 ADA", 142, 1024, 2.505, 384, 20),
        ("L20", 92, 512, 2.52, 384, 18),
        ("L40", 142, 512, 2.49, 384, 18),
        ("L4", 58, 1024, 2.04, 192, 12.5),
        ("L40S", 142, 1024, 2.52, 384, 18),
        ("RTX 3090", 82, 512, 1.695, 384, 19.5),
        ("RTX 4090", 128, 512, 2.52, 384, 21),
        ("RTX 5090", 170, 512, 2.407, 512, 28),
        ("H100 PCIE", 114, 4096, 1.62, 5120, 3.186),
        ("H100 HBM3", 132, 4096, 1.83, 5120, 5.238),
        ("MI210", 104, 1024, 1.7, 4096, 3.2),
        ("MI250X", 110, 1024, 1.7, 4096, 3.2),
        ("MI300X", 304, 2048, 2.1, 8192, 5.2),
        ("MI355X", 256, 4096, 2.4, 8192, 8),
    ],
)
def test_peaks_follow_from_the_chip(key, units, flops_a_clock, gigahertz, bus_bits, gigabits_a_pin):
    worked_out = units * flops_a_clock * gigahertz / 1000, bus_bits * gigabits_a_pin / 8
    assert (PEAKS[key].bits16, PEAKS[key].gb_per_s) == pytest.approx(worked_out, rel=0.03)


@pytest.mark.parametrize(
    ("name", "key"),
    [
        *[("NVIDIA H200", "H200"), ("NVIDIA H20", "H20"), ("NVIDIA L40S", "L40S"), ("NVIDIA A100-PG509-200", "A100")],
        *[("AMD Instinct MI300X VF", "MI300X"), ("NVIDIA H100 80GB HBM3 MIG 1g.10gb", None), ("NVIDIA L40", "L40")],
        ("NVIDIA GeForce RTX 4090 Laptop GPU", None),
    ],
)
def test_a_device_is_known_by_whole_words(name, key):
    assert peaks_named(name) == PEAKS.get(key)


def one_call(path, op_type, shapes, kernel="k", device=None, cat="kernel", **args):
    trace = Kineto(device=device) if device else Kineto()
    return trace.op(op_type, 0, 9, shapes, **args).kernel(kernel, 10, 1000, 2, cat=cat).write(path)


@pytest.mark.parametrize(("kernel", "peak"), [("ampere_sgemm_128x64_nn", 19.5), ("sm80_xmma_gemm_tf32f32", 156)])
def test_the_kernel_tells_which_peak_applies_to_float(tmp_path, kernel, peak):
    row = load(one_call(tmp_path / "t.json", "aten::mm", [[2000, 2000]] * 2, kernel)).view("node").row(0, named=True)
    assert (row["roof_percent"], row["bound"], row["gb_per_s"]) == (pytest.approx(100 * 16 / peak), "compute", 48)


def test_an_expanded_input_is_read_once(tmp_path):
    strides = {"Input Strides": [[1000, 1], [0, 1]]}
    path = one_call(tmp_path / "t.json", "aten::copy_", [[1000, 1000]] * 2, **strides)
    row = load(path).view("node").row(0, named=True)
    assert (row["gb_per_s"], row["bound"]) == (pytest.approx(4.004), "memory")


def test_a_copy_from_the_host_has_no_roof(tmp_path):
    path = one_call(
        tmp_path / "t.json", "aten::copy_", [[1000]] * 2, "Memcpy HtoD (Pinned -> Device)", cat="gpu_memcpy"
    )
    assert load(path).view("node")["roof_percent"][0] is None


def test_an_unknown_device_points_to_peak(cli, tmp_path):
    path = one_call(tmp_path / "t.json", "aten::mm", [[2000, 2000]] * 2, device={"id": 0, "name": "Acme 9"})
    unknown = cli(path, "--view", "node", "--format", "json", "--strict")
    assert (unknown.status, unknown.rows[0]["roof_percent"]) == (0, None) and "--peak" in unknown.err
    assert cli(path, "--view", "node", "--format", "json", "--peak", "32,1000").rows[0]["roof_percent"] == 50
    assert all(cli(path, "--peak", bad).status == 2 for bad in ("32", "0,5", "a,b", "inf,1", "nan,1"))


@pytest.mark.parametrize("op_type", ["MatMul", "FusedMatMul", "DynamicQuantizeMatMul", "MatMulNBits"])
def test_packed_weights_get_flops_from_the_output(cli, tmp_path, op_type):
    output = {"output_type_shape": [{"float": [1, 64, 1000]}]}
    path = Ort().node("fc", op_type, 10, 10_000, shapes=[[1, 64, 384]], **output).write(tmp_path / "p.json")
    assert load(path).view("node")["tflops"][0] == pytest.approx(2 * 64 * 384 * 1000 / 1e10)
    assert all("0.0049" in cli(path, "--view", "node", "--format", format).out for format in ("table", "md"))
