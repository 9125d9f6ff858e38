"""The recurrence, compiled. Importing this module takes a while, so `ledger` puts it off."""

from numba import float32, float64, int64
from numba.extending import register_jitable

from rarebag._features.history import recurrence
from rarebag._runtime.compiling import kernel

for _helper in (recurrence.move, recurrence.count_labels, recurrence.describe):
    register_jitable(forceinline=True, error_model="numpy")(_helper)

_TABLE, _VECTOR, _KEYS = float64[:, ::1], float64[::1], int64[::1]
_STATE = (_TABLE, _TABLE, _VECTOR, float64, float64, _VECTOR)

enqueue = kernel(_TABLE, _TABLE, _KEYS, int64)(recurrence.enqueue)
advance = kernel(*_STATE, _KEYS, _VECTOR, _TABLE, float64, float64, float32[:, ::1])(
    recurrence.advance
)
compact = kernel(*_STATE, _KEYS, float64, int64, _TABLE)(recurrence.compact)
