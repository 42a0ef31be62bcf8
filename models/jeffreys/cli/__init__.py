"""The `jeffreys` command, and its reader of data files."""

from typing import TYPE_CHECKING

from jeffreys.cli.app import main

__all__ = ["main", "read_table"]

if TYPE_CHECKING:
    from jeffreys.cli.files.table import read_table
else:

    def __getattr__(name: str) -> object:
        # The reader needs pandas, which takes longer to load than a whole test from summary numbers.
        if name != "read_table":
            raise AttributeError(f"module 'jeffreys.cli' has no attribute {name!r}")
        from jeffreys.cli.files.table import read_table

        return read_table
