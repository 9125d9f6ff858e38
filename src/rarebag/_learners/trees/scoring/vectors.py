"""Sets of rows with one bit each, as LLVM's portable vectors, which Numba has no type for.

Every array here is C-contiguous, and is indexed by its row alone.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

WORDS = 16
ROWS = 64 * WORDS
_WORD, _BYTE = ir.IntType(64), ir.IntType(8)
_BITS, _BYTES, _FLAGS = (
    ir.VectorType(_WORD, WORDS),
    ir.VectorType(_BYTE, 64),
    ir.VectorType(ir.IntType(1), 64),
)


class _RowSet(types.Type):
    def __init__(self) -> None:
        super().__init__("rarebag row set")


@register_model(_RowSet)
class _RowSetModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _BITS)


_ROW_SET, _WHOLE = _RowSet(), types.int64


def _row(context: Any, builder: Any, kind: Any, place: Any, element: Any) -> Any:
    array, row = context.make_array(kind)(context, builder, place[0]), place[1]
    if kind.dtype == types.uint64:  # a set's size is fixed, which saves a multiplication
        sets = builder.bitcast(array.data, _BITS.as_pointer())
        return builder.bitcast(builder.gep(sets, [row]), element.as_pointer())
    return builder.bitcast(
        cgutils.get_item_pointer(context, builder, kind, array, [row, _WORD(0)]),
        element.as_pointer(),
    )


def _repeated(builder: Any, byte: Any) -> Any:
    one = builder.insert_element(_BYTES(None), byte, ir.IntType(32)(0))
    return builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), 64)(None))


@intrinsic
def load(typing: Any, sets: Any, row: Any) -> Any:
    """Return the set ``sets[row]``."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_row(context, builder, sets, arguments, _BITS), align=8)

    return _ROW_SET(sets, _WHOLE), emit


@intrinsic
def store(typing: Any, sets: Any, row: Any, value: Any) -> Any:
    """Put a set in ``sets[row]``."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _row(context, builder, sets, arguments[:2], _BITS), align=8)

    return types.void(sets, _WHOLE, _ROW_SET), emit


def _operation(name: str) -> Callable:
    @intrinsic
    def operate(typing: Any, first: Any, second: Any) -> Any:
        return _ROW_SET(first, second), lambda _, builder, __, sets: getattr(builder, name)(*sets)

    return operate


both, either, just_one = map(_operation, ("and_", "or_", "xor"))


@intrinsic
def mark(typing: Any, sets: Any, row: Any, planes: Any, plane: Any, mask: Any, limit: Any) -> Any:
    """Put in ``sets[row]`` the rows for which ``planes[plane] & mask > limit``."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        words = _row(context, builder, sets, arguments[:2], _WORD)
        runs = _row(context, builder, planes, arguments[2:4], _BYTES)
        mask, limit = (_repeated(builder, byte) for byte in arguments[4:])
        for i in map(_WORD, range(WORDS)):
            values = builder.and_(builder.load(builder.gep(runs, [i]), align=1), mask)
            flags = builder.icmp_unsigned(">", values, limit)
            builder.store(builder.bitcast(flags, _WORD), builder.gep(words, [i]))

    return types.void(sets, _WHOLE, planes, _WHOLE, types.uint8, types.uint8), emit


@intrinsic
def spell_out(typing: Any, numbers: Any, row: Any, digits: Any, n_digits: Any) -> Any:
    """Put in ``numbers[row]`` a byte for each row, whose bit d says if it is in ``digits[d]``."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        runs = _row(context, builder, numbers, arguments[:2], _BYTES)
        totals = [cgutils.alloca_once_value(builder, _BYTES(None)) for _ in range(WORDS)]
        with cgutils.for_range(builder, arguments[3]) as loop:
            words = _row(context, builder, digits, (arguments[2], loop.index), _WORD)
            bit = _repeated(builder, builder.shl(_BYTE(1), builder.trunc(loop.index, _BYTE)))
            for i, total in enumerate(totals):
                flags = builder.bitcast(builder.load(builder.gep(words, [_WORD(i)])), _FLAGS)
                now = builder.load(total)
                builder.store(builder.select(flags, builder.add(now, bit), now), total)
        for i, total in enumerate(totals):
            builder.store(builder.load(total), builder.gep(runs, [_WORD(i)]), align=1)

    return types.void(numbers, _WHOLE, digits, _WHOLE), emit
