"""This is everything that a kind of study needs. docs/extending.md describes each name."""

# ruff: noqa: F401
from eps_dagster.core.gates import Finding, GatesBlock, GateSettings, WarningGate, no_offenders
from eps_dagster.core.graph import Asset, Check, Input, enabled, every, fixed, only, same
from eps_dagster.core.job import Job
from eps_dagster.core.kind import Comparison, Headline, Kind
from eps_dagster.core.services import Services
from eps_dagster.core.sql_step import sql_asset
from eps_dagster.core.step import WHOLE, Output, Outputs, Read, Step
from eps_dagster.core.study import Columns, CommonSettings, Findings, Report, Study, StudySettings
from eps_dagster.core.summary import SummaryStep, read_stats
from eps_dagster.core.tables import extended, grouped, interval_columns, schema
from eps_dagster.core.workload import Workload
from eps_dagster.dashboard.addresses import NotFound
from eps_dagster.dashboard.kinds import Example, FigureGroup, KindPages, Link, Page, Section
from eps_dagster.dashboard.snapshot import Snapshot
from eps_dagster.dashboard.visit import Context, Visit
from eps_dagster.dbt_like_sql.project import load_project
from eps_dagster.engine.chat import ChatFormat
from eps_dagster.engine.conversation import Conversation
from eps_dagster.engine.interface import Edit, Reading
from eps_dagster.errors import InputError
from eps_dagster.hashing import digest
from eps_dagster.inference.rollout_gates import (
    AnsweredGate,
    CapHitGate,
    PatchLandedGate,
    every_patch_landed,
    few_cap_hits,
    thoughts_end_in_answers,
)
from eps_dagster.inference.rollouts import Patch, Prompted, RolloutStep, ShardPlan
from eps_dagster.inference.row_cache import RowCache
from eps_dagster.inference.scoring import (
    ANSWER_COLUMNS,
    ROLLOUT_COLUMNS,
    Question,
    ScoringStep,
    both_ways,
)
from eps_dagster.inference.scoring_gates import (
    CompletenessGate,
    JointGate,
    judged_completely,
    modes_agree,
)
from eps_dagster.inputs.data_files import DataFiles, unused_columns, used_columns
from eps_dagster.inputs.history import read_history
from eps_dagster.inputs.json_records import Published, parse
from eps_dagster.inputs.mappings import TableSource
from eps_dagster.inputs.models import Model, Pins
from eps_dagster.inputs.study_file import StudyFile
from eps_dagster.inputs.tabular import Shape, Table
from eps_dagster.inputs.vector_files import read_vectors
from eps_dagster.judge.interface import COHERENCE, RowRubric, Rubric
from eps_dagster.judge.own_prompts import validate_prompt
from eps_dagster.judge.rules import is_measurable, validate_rubric
from eps_dagster.judge.scripts import expected_scripts
from eps_dagster.judge.settings import JudgeSettings, RulesSettings, separately, with_prompt
from eps_dagster.judge.user_files import PromptFile, UserFile
from eps_dagster.names import escape
from eps_dagster.reporting.comparison import ComparisonStep
from eps_dagster.reporting.figures import Figure, figures_asset
from eps_dagster.reporting.text import interval, number, with_interval
from eps_dagster.reporting.wording import counted, in_words, model_name, percent
from eps_dagster.settings import Settings, Text
from eps_dagster.stats import EFFECT, SHARE, Estimate, holm, mean_interval, sign_flip_p
from eps_dagster.store.shard import Row, Shard
from eps_dagster.store.store import Store
