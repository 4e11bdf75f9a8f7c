materialized: view
grain: One file of one current partition.
key: [study, asset, '"partition"', name]
columns:
  study: The study's name.
  asset: The asset.
  partition: The partition, or `all`.
  name: The table, array or figure.
  path: Relative to the store.
  sha256: Of its bytes.
  size_bytes: Its size.
  n_rows: Its rows, if it is a table.
  manifest: The id of the partition's manifest.
  run_id: The Dagster run that computed it.
