"""An imported ladder has the pages of a ladder."""

from eps_dagster.kinds.ladder.pages import PAGES as PAGES
