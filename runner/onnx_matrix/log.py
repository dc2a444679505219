"""How slow steps tell the user that they have begun."""

from collections.abc import Callable

Log = Callable[[str], None]
