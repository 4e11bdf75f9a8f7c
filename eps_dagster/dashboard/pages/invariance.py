"""The pages of the invariance study, which is being built."""

from eps_dagster.dashboard.kinds import KindPages

PAGES = KindPages(headline=lambda snapshot: {})
