"""Problems and duals as a book prints them. Each step rewrites formulas, so a page can still be evaluated."""

from convexkit.book.letters import named
from convexkit.book.listing import listing
from convexkit.book.page import Page, dual_page, primal_page
from convexkit.book.spelling import renumbered

__all__ = ["Page", "dual_page", "listing", "named", "primal_page", "renumbered"]
