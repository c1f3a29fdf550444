"""Linear algebra: the ops named linalg_* in the table."""

from typing import TYPE_CHECKING

from ._C import LinAlgError as LinAlgError

if TYPE_CHECKING:
    from ._stubs.linalg import *
else:
    from ._table import _family

    globals().update(_family("linalg_"))
