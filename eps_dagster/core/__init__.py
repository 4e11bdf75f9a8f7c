"""Every study is made of these: its kind, its graph of assets, and its build status."""

# ruff: noqa: F401
from eps_dagster.core.build_status import BuildStatus, Node, all_nodes, awaited_nodes
from eps_dagster.core.job import Job
from eps_dagster.core.progress import Progress
from eps_dagster.core.services import Services
from eps_dagster.core.step import WHOLE, Output, Outputs, Step
from eps_dagster.core.study import Study
from eps_dagster.core.warehouse import Warehouse
from eps_dagster.core.workspace import Workspace, dagster_name
