# For `dagster dev` in a checkout. Set DAGSTER_HOME to eps-data/dagster to share the runs of `eps`.
load_from:
  - python_module:
      module_name: eps_dagster.definitions
      location_name: eps
      working_directory: .
