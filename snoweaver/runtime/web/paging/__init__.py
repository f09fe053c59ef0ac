"""The paging styles. A new one is a module here, a line in this table and one in the model's."""

from .base import Paginator
from .linked import CursorPaginator, LinkHeaderPaginator, NextUrlPaginator
from .numbered import OffsetPaginator, PageNumberPaginator

PAGINATORS: dict[str, type[Paginator]] = {
    "page": PageNumberPaginator,
    "offset": OffsetPaginator,
    "cursor": CursorPaginator,
    "next_url": NextUrlPaginator,
    "link_header": LinkHeaderPaginator,
}
