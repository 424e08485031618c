"""Which instances CK's builders list, in plain Python and independent of the matrix's rules."""

from fractions import Fraction
from types import SimpleNamespace

BYTES = {"fp16": 2, "bf16": 2, "fp8": 1, "bf8": 1, "fp4": Fraction(1, 2), "fp32": 4, "fp64": 8}
CDNA_WARPS = {(1, 4, 1), (2, 2, 1), (4, 1, 1)}
WARPS = {"gfx90a": CDNA_WARPS, "gfx942": CDNA_WARPS, "gfx950": CDNA_WARPS}
WARPS["gfx1201"] = {(2, 4, 1), (1, 8, 1), (8, 1, 1), (4, 2, 1)}
HALF = {(32, 32, 8), (16, 16, 16), (32, 32, 16), (16, 16, 32), (64, 4, 16)}
BYTE = {"gfx90a": {(32, 32, 16), (32, 32, 32)}}
BYTE["gfx942"] = BYTE["gfx90a"] | {(16, 16, 32), (16, 16, 64)}
BYTE["gfx950"] = BYTE["gfx942"] | {(16, 16, 128), (32, 32, 64)}


def is_valid(op, dtype, layout, gpu, config, instance):
    i = SimpleNamespace(op=op, dtype=dtype, layout=layout, gpu=gpu, bytes=BYTES[dtype], **instance)
    i.lanes = 64 if gpu.startswith("gfx9") else 32
    i.warps, i.warp_tile = (i.warp_m, i.warp_n, i.warp_k), (i.warp_tile_m, i.warp_tile_n, i.warp_tile_k)
    i.threads = i.warp_m * i.warp_n * i.warp_k * i.lanes
    return shape_fits(i, config) and traits_fit(i) and pipeline_fits(i) and quant_fits(i, config)


def shape_fits(i, config):
    if config.get("permute_n") and i.tile_n // (i.warp_n * i.warp_tile_n) % 2:
        return False
    halved = i.pipeline in ("compv4", "preshufflev2") and i.op != "gemm_streamk"
    memory = (163840 if i.gpu == "gfx950" else 65536) // (2 if halved else 1)
    return i.warps in WARPS.get(i.gpu, [i.warps]) and (i.tile_m + i.tile_n) * i.tile_k * i.bytes <= memory


def warp_tile_exists(i):
    if i.pipeline == "comp_async":
        return (i.gpu, i.layout, i.warp_tile) == ("gfx950", "rcr", (16, 16, 128))
    if i.gpu in BYTE:
        return i.warp_tile in (HALF if i.bytes == 2 else BYTE[i.gpu])
    limited = (i.gpu, i.dtype) == ("gfx1201", "fp16") and i.pipeline != "preshufflev2"
    return not limited or i.warp_tile == (16, 16, 16)


def pipeline_fits(i):
    if not warp_tile_exists(i):
        return False
    if i.pipeline == "preshufflev2":
        pack = 16 // i.bytes
        load = Fraction(i.warp_tile_k * i.bytes * i.tile_m, i.warp_m * i.lanes)
        if load % 16 or i.tile_k % pack or i.lanes % (i.tile_k // pack):
            return False
        return i.tile_m % (pack * i.threads // i.tile_k) == 0
    stored = min(8, max(1, i.tile_n * (i.tile_m // i.warp_m) // i.threads))
    if i.lanes % min(i.lanes, i.tile_n // stored):
        return False
    return loads(i, i.tile_m, i.layout[0] == "r") and loads(i, i.tile_n, i.layout[1] == "c")


def loads(i, length, k_is_contiguous):
    share = Fraction(length * i.tile_k, i.threads)
    contiguous = i.tile_k if k_is_contiguous else length
    widths = [width // i.bytes for width in (16, 8)]
    vector = next((width for width in widths if contiguous % width == 0 and share % width == 0), 1)
    sides = [i.tile_k] if k_is_contiguous else [i.tile_k, length]
    return all(side % vector == 0 and i.lanes * min(vector, share) % side == 0 for side in sides)


def traits_fit(i):
    plain = (i.pipeline, i.scheduler) == ("compv3", "intrawave")
    if i.op == "gemm_streamk":
        return (i.pipeline, i.scheduler, i.reduction_strategy) != ("compv3", "interwave", "atomic")
    if i.op == "gemm_aquant":
        return i.scheduler != "interwave" and not (i.pipeline == "mem" and i.a_preshuffle_quant)
    if i.op in ("gemm_bquant", "gemm_abquant"):
        return plain and (i.layout[1] == "c" or not i.b_preshuffle_quant)
    if i.op.endswith(("rowcolquant", "tensorquant")):
        return plain and i.epilogue == "cshuffle"
    if i.pipeline == "comp_async":
        return (i.epilogue, i.scheduler) == ("cshuffle", "intrawave")
    return i.pipeline not in ("compv3", "compv4") or i.scheduler != "interwave"


def quant_fits(i, config):
    if not i.op.endswith("quant") or i.op == "gemm_tensor_quant":
        return True
    depth = (32 if i.warp_tile_m == 32 else 64) * (2 if i.gpu == "gfx950" else 1)
    group = config.get("group_size_k", 128)
    grouped = i.op in ("gemm_aquant", "gemm_bquant", "gemm_abquant")
    if grouped and (i.tile_k % group or group % i.warp_tile_k):
        return False
    return (i.warp_tile_n, i.warp_tile_k) == (i.warp_tile_m, depth)
