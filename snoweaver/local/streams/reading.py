"""Hooks streams into plain statements. The work is imported late, because it needs sqlglot."""

from __future__ import annotations

from typing import TYPE_CHECKING

from snoweaver.local.core.context import Context
from snoweaver.local.core.registry import rewrite
from snoweaver.local.streams.changes import all_streams

if TYPE_CHECKING:
    from sqlglot import Expr


@rewrite
def _read_streams(context: Context, tree: Expr) -> Expr:
    from snoweaver.local.streams.queries import expand_streams

    if streams := all_streams(context):
        expand_streams(context, tree, streams)
    return tree
