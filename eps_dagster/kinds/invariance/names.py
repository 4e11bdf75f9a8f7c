"""The names of the assets that other steps read."""

STORIES, CANDIDATES, BASELINE = "invariance_stories", "invariance_candidates", "invariance_baseline"
SEARCH, POLICY, SELECTION = "invariance_search", "invariance_policy", "invariance_selection"
HELD_OUT, FINALISTS, CHECKS = "invariance_held_out", "invariance_finalists", "invariance_checks"
RATINGS, STATS = "invariance_ratings", "invariance_stats"
