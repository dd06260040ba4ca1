"""The inner loops that must live in vector registers, emitted as LLVM IR for the target.

Arrays are flat float32 and offsets count elements. Nothing here checks bounds: whole vectors and
tiles are read and written, so callers leave slack at the end of every buffer.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from sigverify.kernels.jit import Singles

_FLOAT = ir.FloatType()
_PROBE = """define void @probe(ptr %p) "min-legal-vector-width"="512" {
  %a = load <16 x float>, ptr %p
  %b = fmul <16 x float> %a, %a
  store <16 x float> %b, ptr %p
  ret void
}"""


def _registers() -> tuple[int, int]:
    """The floats in a vector register, and how many registers there are.

    Asks the code generator, since a processor named in NUMBA_CPU_NAME lists no features.
    """
    triple, cpu, features = cpu_target.target_context.codegen().magic_tuple()
    if not triple.startswith("x86"):
        return 4, 32
    machine = binding.Target.from_triple(triple).create_target_machine(cpu, features, opt=0)
    assembly = machine.emit_assembly(binding.parse_assembly(_PROBE))
    return (16, 32) if "zmm" in assembly else (8, 16) if "ymm" in assembly else (4, 16)


LANES, _REGISTERS = _registers()
ROWS = 6
"""Frames in a wide tile."""
WIDE = LANES * (4 if _REGISTERS == 32 and LANES < 16 else 2)
"""Outputs in a wide tile."""
if LANES == 16:
    ROWS = 12
NARROW_ROWS = 8
"""Frames in a tile of one vector: enough to hide a multiply-add's latency."""


def aligned(values: Any) -> Singles:
    """A flat, writable copy that starts on a cache line."""
    room = np.empty(np.size(values) + 16, np.float32)
    start = -room.__array_interface__["data"][0] % 64 // 4
    copy = room[start : start + np.size(values)]
    copy[:] = np.ravel(values)
    return copy


class _Emitter:
    """Vector operations on an intrinsic's arguments."""

    def __init__(self, builder: Any, lanes: int) -> None:
        self.builder, self.lanes = builder, lanes
        self.vector = ir.VectorType(_FLOAT, lanes)

    def at(self, pointer: Any, index: Any, times: int = 1) -> Any:
        if isinstance(index, int):
            index = cgutils.intp_t(index)
        return self.builder.gep(pointer, [self.builder.mul(index, cgutils.intp_t(times))])

    def load(self, pointer: Any) -> Any:
        return self.builder.load(self.builder.bitcast(pointer, self.vector.as_pointer()), align=4)

    def store(self, value: Any, pointer: Any) -> None:
        self.builder.store(value, self.builder.bitcast(pointer, self.vector.as_pointer()), align=4)

    def splat(self, value: Any) -> Any:
        first = self.builder.insert_element(self.vector(None), value, cgutils.int32_t(0))
        everywhere = ir.VectorType(cgutils.int32_t, self.lanes)(None)
        return self.builder.shuffle_vector(first, first, everywhere)

    def pick(self, order: str, a: Any, b: Any) -> Any:
        return self.builder.select(self.builder.fcmp_ordered(order, a, b), a, b)


def _unpack(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """Turns each array, and the offset that follows it, into a pointer."""
    values, pairs = [], iter(zip(signature.args, arguments, strict=True))
    for kind, value in pairs:
        if isinstance(kind, types.Array):
            data = context.make_array(kind)(context, builder, value).data
            value = builder.gep(data, [next(pairs)[1]])
        values.append(value)
    return values


def _tile(rows: int, vectors: int) -> Callable[..., None]:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        source, hop, depth, panel, out, out_hop, floor = _unpack(
            context, builder, signature, arguments
        )
        v = _Emitter(builder, LANES)
        bias = [v.load(v.at(panel, column, LANES)) for column in range(vectors)]
        sums = [[cgutils.alloca_once_value(builder, b) for b in bias] for _ in range(rows)]
        inputs = [v.at(source, hop, row) for row in range(rows)]
        with cgutils.for_range(builder, depth) as loop:
            line = v.at(panel, loop.index, vectors * LANES)
            weights = [v.load(v.at(line, vectors + column, LANES)) for column in range(vectors)]
            for row in range(rows):
                value = v.splat(builder.load(v.at(inputs[row], loop.index)))
                for total, weight in zip(sums[row], weights, strict=True):
                    product = builder.fmul(value, weight, flags=["contract"])
                    added = builder.fadd(builder.load(total), product, flags=["contract"])
                    builder.store(added, total)
        for row in range(rows):
            for column, total in enumerate(sums[row]):
                value = v.pick(">", builder.load(total), v.splat(floor))
                v.store(value, v.at(v.at(out, out_hop, row), column, LANES))

    def tile(typing, source, start, hop, depth, panels, panel, out, at, out_hop, floor):  # type: ignore[no-untyped-def]
        """out[row] = max(floor, bias + source[row * hop :][:depth] @ weights), rows in order.

        A panel is one line of biases, then `depth` lines of weights.
        """
        n = types.intp
        return types.void(source, n, n, n, panels, n, out, n, n, types.float32), emit

    compiled: Callable[..., None] = intrinsic(tile)
    return compiled


wide_tile = _tile(ROWS, WIDE // LANES)
narrow_tile = _tile(NARROW_ROWS, 1)


def _emit_split(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    source, out, hop = _unpack(context, builder, signature, arguments)
    v = _Emitter(builder, LANES)
    a, b, c, d = (v.load(v.at(source, hop, n)) for n in range(4))
    parts = builder.fsub(a, c), builder.fadd(b, c), builder.fsub(c, b), builder.fsub(d, b)
    for n, part in enumerate(parts):
        v.store(part, v.at(out, hop, n))


def _split(typing, source, start, out, at, hop):  # type: ignore[no-untyped-def]
    """Winograd's F(2, 3) on a vector of four frames, `hop` apart on both sides."""
    return types.void(source, types.intp, out, types.intp, types.intp), _emit_split


def _emit_merge(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    products, out, hop, floor = _unpack(context, builder, signature, arguments)
    v = _Emitter(builder, LANES)
    a, b, c, d = (v.load(v.at(products, n, WIDE)) for n in range(4))
    for n, value in enumerate(
        [builder.fadd(a, builder.fadd(b, c)), builder.fadd(d, builder.fsub(b, c))]
    ):
        v.store(v.pick(">", value, v.splat(floor)), v.at(out, hop, n))


def _merge(typing, products, start, out, at, hop, floor):  # type: ignore[no-untyped-def]
    """Turns a vector of four products, WIDE apart, into two frames, `hop` apart."""
    n = types.intp
    return types.void(products, n, out, n, n, types.float32), _emit_merge


winograd_split: Callable[..., None] = intrinsic(_split)
winograd_merge: Callable[..., None] = intrinsic(_merge)

GROUP = 8
"""References that are aligned side by side, one in each lane."""


def _emit_row(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    costs, above, row, count, hop, own, penalty = _unpack(context, builder, signature, arguments)
    v = _Emitter(builder, GROUP)
    own, penalty = v.splat(own), v.splat(penalty)
    left = cgutils.alloca_once_value(builder, v.load(v.at(row, hop, -1)))
    diagonal = cgutils.alloca_once_value(builder, v.load(v.at(above, hop, -1)))
    with cgutils.for_range(builder, count) as loop:
        index = builder.mul(loop.index, hop)
        cost, up = builder.fadd(v.load(v.at(costs, index)), own), v.load(v.at(above, index))
        # Only one addition and one minimum wait for the cell on the left.
        earlier = builder.fadd(v.pick("<", builder.fadd(up, penalty), builder.load(diagonal)), cost)
        total = v.pick("<", builder.fadd(builder.load(left), builder.fadd(cost, penalty)), earlier)
        v.store(total, v.at(row, index))
        builder.store(total, left)
        builder.store(up, diagonal)


def _warp_row(typing, costs, cost_at, above, above_at, row, at, count, hop, own, penalty):  # type: ignore[no-untyped-def]
    """One row of the DTW recurrence for `hop` interleaved references; `own` adds to each cost."""
    n, f = types.intp, types.float32
    return types.void(costs, n, above, n, row, n, n, n, f, f), _emit_row


warp_row: Callable[..., None] = intrinsic(_warp_row)
