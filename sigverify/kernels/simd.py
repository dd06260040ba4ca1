"""The inner loops that must live in vector registers, emitted as LLVM IR for the target.

tiles.py explains tiles and panels. Arrays are flat and offsets count elements. Nothing here checks
bounds: whole vectors and tiles are read and written, so callers leave slack at each buffer's end.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import product
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from sigverify.kernels.jit import Shorts, Singles, helper
from sigverify.kernels.tiles import SHAPE

_FLOAT, _INT, _SHORT = ir.FloatType(), ir.IntType(32), ir.IntType(16)

LANES, ROWS = SHAPE.lanes, SHAPE.rows
WIDE = SHAPE.lanes * SHAPE.vectors
"""Outputs in a wide tile. A narrow tile has one vector of them, for layers with few outputs."""
NARROW_ROWS = 8
"""Frames in a narrow tile: enough to hide a multiply-add's latency."""


@helper
def aligned(size: int) -> Singles:
    """An empty buffer that starts on a cache line."""
    buffer = np.empty(size + 16, np.float32)
    start = -np.int64(buffer.ctypes.data) % 64 // 4
    return buffer[start : start + size]


@helper
def round_into(values: Singles, out: Shorts, limit: int) -> np.float32:
    """Scales the largest value to `limit`, and rounds. Returns the value of one unit."""
    # Magnitudes of floats compare as their bits do, and only a maximum of integers is vectorised.
    bits, most = values.view(np.int32), np.int32(0)
    for i in range(len(bits)):
        most = max(most, np.int32(bits[i] & 0x7FFF_FFFF))
    unit = max(np.int32(most).view(np.float32), np.float32(1e-20)) / np.float32(limit)
    scale = np.float32(1) / unit
    for i in range(len(values)):
        out[i] = np.int32(values[i] * scale + np.float32(32_768.5)) - 32_768
    return np.float32(unit)


class _Emitter:
    """Vector operations on an intrinsic's arguments."""

    def __init__(self, builder: Any, lanes: int) -> None:
        self.builder, self.lanes = builder, lanes
        self.vector = ir.VectorType(_FLOAT, lanes)

    @contextmanager
    def loop(self, count: Any) -> Iterator[Any]:
        """Runs once at least. Never unrolled, since that spills a tile's registers."""
        b, before = self.builder, self.builder.block
        body, after = b.append_basic_block(), b.append_basic_block()
        b.branch(body)
        b.position_at_end(body)
        index = b.phi(cgutils.intp_t)
        index.add_incoming(cgutils.intp_t(0), before)
        yield index
        following = b.add(index, cgutils.intp_t(1))
        index.add_incoming(following, b.block)
        rolled = b.module.add_metadata(["llvm.loop.unroll.disable"])
        hints = ir.MDValue(b.module, [], str(len(b.module.metadata)))
        hints.operands = hints, rolled
        back = b.cbranch(b.icmp_signed("<", following, count), body, after)
        back.set_metadata("llvm.loop", hints)
        b.position_at_end(after)

    def at(self, pointer: Any, index: Any, times: int = 1) -> Any:
        if isinstance(index, int):
            index = cgutils.intp_t(index)
        return self.builder.gep(pointer, [self.builder.mul(index, cgutils.intp_t(times))])

    def load(self, pointer: Any, kind: Any = None) -> Any:
        kind = kind or self.vector
        return self.builder.load(self.builder.bitcast(pointer, kind.as_pointer()), align=2)

    def store(self, value: Any, pointer: Any) -> None:
        self.builder.store(value, self.builder.bitcast(pointer, value.type.as_pointer()), align=1)

    def splat(self, value: Any) -> Any:
        empty = ir.VectorType(value.type, self.lanes)(None)
        return self.shuffle(self.builder.insert_element(empty, value, _INT(0)), [0] * self.lanes)

    def shuffle(self, vector: Any, lanes: Iterable[int]) -> Any:
        order = ir.VectorType(_INT, self.lanes)(list(lanes))
        return self.builder.shuffle_vector(vector, vector, order)

    def add(self, a: Any, b: Any) -> Any:
        """In the order written: Numba lets LLVM reorder only the sums that have no flag."""
        return self.builder.fadd(a, b, flags=["nsz"])

    def multiply_add(self, a: Any, b: Any, total: Any) -> Any:
        product = self.builder.fmul(a, b, flags=["contract"])
        return self.builder.fadd(total, product, flags=["contract"])

    def add_products(self, source: Any, weights: Any, total: Any) -> Any:
        """Adds each lane's weight times a float, or its two weights times two shorts."""
        b, shorts = self.builder, ir.VectorType(_SHORT, 2 * self.lanes)
        if total.type == self.vector:
            return self.multiply_add(self.splat(b.load(source)), weights, total)
        weights = b.bitcast(weights, shorts)
        if SHAPE.pair_instruction:
            kind = ir.FunctionType(total.type, [shorts, shorts])
            pairs = b.bitcast(self.splat(self.load(source, _INT)), shorts)
            pairwise = cgutils.get_or_insert_function(b.module, kind, SHAPE.pair_instruction)
            return b.add(total, b.call(pairwise, [pairs, weights]))
        for n in range(2):
            value = self.splat(b.load(self.at(source, n)))
            weight = self.shuffle(weights, range(n, 2 * self.lanes, 2))
            total = b.add(total, b.mul(b.sext(value, total.type), b.sext(weight, total.type)))
        return total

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


def _tile(rows: int, vectors: int, paired: bool = False) -> Callable[..., None]:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        source, hop, depth, panel, out, out_hop, unit, floor = _unpack(
            context, builder, signature, arguments
        )
        v, rounded = _Emitter(builder, LANES), signature.args[0].dtype == types.int16
        cells = list(product(range(rows), range(vectors)))

        def bias(column: int) -> Any:
            return v.load(v.at(panel, column, LANES))

        def accumulate(part: int, firsts: Iterable[Any]) -> list[Any]:
            sums = [cgutils.alloca_once_value(builder, first) for first in firsts]
            inputs = [v.at(v.at(source, hop, row), depth, 2 * part) for row in range(rows)]
            lines = v.at(panel, depth, part * vectors * LANES)
            with v.loop(depth) as index:
                line = v.at(lines, index, vectors * LANES)
                weights = [v.load(v.at(line, vectors + column, LANES)) for column in range(vectors)]
                for (row, column), total in zip(cells, sums, strict=True):
                    value = v.at(inputs[row], index, 1 + rounded)
                    total_now = v.add_products(value, weights[column], builder.load(total))
                    builder.store(total_now, total)
            return list(map(builder.load, sums))

        def finish(frame: int, sums: list[Any]) -> None:
            for (row, column), value in zip(cells, sums, strict=True):
                if rounded:
                    value = builder.sitofp(value, v.vector)
                    value = v.multiply_add(value, v.splat(unit), bias(column))
                line = v.at(out, out_hop, row * (1 + paired) + frame)
                v.store(v.pick(">", value, v.splat(floor)), v.at(line, column, LANES))

        zeros = [ir.VectorType(_INT, LANES)(None)] * len(cells)
        if paired:
            even, odd = accumulate(0, zeros), accumulate(1, zeros)
            first, second = (list(map(join, even, odd)) for join in (builder.add, builder.sub))
            finish(0, accumulate(2, first))
            finish(1, accumulate(3, second))
        else:
            finish(0, accumulate(0, zeros if rounded else [bias(column) for _, column in cells]))

    def tile(typing, source, start, hop, depth, panels, panel, out, at, out_hop, unit, floor):  # type: ignore[no-untyped-def]
        """out[row] = max(floor, bias + source[row * hop :] @ weights), rows in order.

        If the source is 16-bit integers, the sums are multiplied by `unit`.
        """
        n, f = types.intp, types.float32
        return types.void(source, n, n, n, panels, n, out, n, n, f, f), emit

    compiled: Callable[..., None] = intrinsic(tile)
    return compiled


wide_tile = _tile(ROWS, SHAPE.vectors)
narrow_tile = _tile(NARROW_ROWS, 1)
wide_paired_tile = _tile(ROWS, SHAPE.vectors, paired=True)
narrow_paired_tile = _tile(NARROW_ROWS, 1, paired=True)
"""Winograd's F(2, 3). Each row and the panel have four parts, whose products a, b, c and d make two
frames of output: a + b + c and a - b + d."""


SPLIT = 16
"""Channels that `split` takes at a time."""


def _emit_split(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    source, out, hop = _unpack(context, builder, signature, arguments)
    v, shorts = _Emitter(builder, SPLIT), ir.VectorType(_SHORT, SPLIT)
    a, b, c, d = (v.load(v.at(source, hop, n), shorts) for n in range(4))
    parts = builder.add(b, c), builder.sub(c, b), builder.sub(a, c), builder.sub(d, b)
    for n, part in enumerate(parts):
        v.store(part, v.at(out, hop, n))


def _split(typing, source, start, out, at, hop):  # type: ignore[no-untyped-def]
    """Turns four frames into the four parts of a paired tile's row, `hop` apart on both sides."""
    return types.void(source, types.intp, out, types.intp, types.intp), _emit_split


split: Callable[..., None] = intrinsic(_split)


def _emit_sum(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    source, hop, count, out, share = _unpack(context, builder, signature, arguments)
    v = _Emitter(builder, LANES)
    total = cgutils.alloca_once_value(builder, v.vector(None))
    with v.loop(count) as index:
        value = v.load(v.at(source, builder.mul(index, hop)))
        builder.store(v.multiply_add(value, v.splat(share), builder.load(total)), total)
    v.store(builder.load(total), out)


def _add_vectors(typing, source, start, hop, count, out, at, share):  # type: ignore[no-untyped-def]
    """A `share` of the sum of `count` vectors that lie `hop` apart."""
    n = types.intp
    return types.void(source, n, n, n, out, n, types.float32), _emit_sum


add_vectors: Callable[..., None] = intrinsic(_add_vectors)

GROUP = 8
"""References that are aligned side by side, one in each lane."""
INFINITE = 1e30
"""The cost of an impossible step. It is finite so that sums of it can still be compared."""


def _emit_rows(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    costs, sums, moves, count, hop, columns, *query_norms, corner, penalty = _unpack(
        context, builder, signature, arguments
    )
    v = _Emitter(builder, GROUP)
    query_norms, penalty = list(map(v.splat, query_norms)), v.splat(penalty)
    infinite = v.splat(_FLOAT(INFINITE))
    lefts = [cgutils.alloca_once_value(builder, infinite) for _ in range(2)]
    diagonals = [cgutils.alloca_once_value(builder, x) for x in (v.splat(corner), infinite)]
    with v.loop(count) as index:
        cell = v.at(sums, index, GROUP)
        total = v.load(cell)
        for row, (left, diagonal) in enumerate(zip(lefts, diagonals, strict=True)):
            own_costs, own_moves = v.at(costs, columns, row), v.at(moves, count, 2 * row)
            cost = v.add(v.load(v.at(own_costs, builder.mul(index, hop))), query_norms[row])
            up, before, both = total, builder.load(left), builder.load(diagonal)
            rise = v.add(up, penalty)
            above = v.pick("<", rise, both)
            # Only one addition and one minimum wait for the cell on the left.
            sideways = v.add(before, v.add(cost, penalty))
            total = v.pick("<", sideways, v.add(above, cost))
            builder.store(total, left)
            builder.store(up, diagonal)
            for n, pair in enumerate([(rise, both), (v.add(before, penalty), above)]):
                cheaper = builder.bitcast(builder.fcmp_ordered("<", *pair), ir.IntType(GROUP))
                v.store(cheaper, v.at(v.at(own_moves, index, 2), n))
        v.store(total, cell)


def _warp_rows(  # type: ignore[no-untyped-def]
    typing,
    costs,
    cost_at,
    sums,
    sum_at,
    moves,
    at,
    count,
    hop,
    columns,
    norm,
    next_norm,
    corner,
    penalty,
):
    """Takes `sums` two rows on in the DTW, for `hop` references whose costs are interleaved.

    Two, so that the processor has work while a cell waits for its neighbour. The rows' costs lie
    `columns` apart, and have `norm` and `next_norm` added. `corner` is the sum diagonally before
    the first cell. Each cell gets two bytes in `moves`, with a bit for each lane: whether coming
    from above is cheaper than diagonally, and whether coming from the left is cheaper than both.
    """
    n, f = types.intp, types.float32
    return types.void(costs, n, sums, n, moves, n, n, n, n, f, f, f, f), _emit_rows


warp_rows: Callable[..., None] = intrinsic(_warp_rows)
