"""The graph of each kind of study, asset by asset. Only `orchestration` imports Dagster."""
