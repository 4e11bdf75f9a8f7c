"""An imported study has the pages of a patching study."""

from eps_dagster.kinds.patching.pages import PAGES as PAGES
