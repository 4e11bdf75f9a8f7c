"""The pages of the coupling study, which is being built."""

from eps_dagster.dashboard.kinds import KindPages

PAGES = KindPages(headline=lambda snapshot: {})
