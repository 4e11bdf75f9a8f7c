"""The server of `Forked` loads this once, so that no process that it forks has to."""

# ruff: noqa: F401
import gc

import pandas  # PyArrow imports it
import scipy.cluster.hierarchy
import scipy.stats
import transformers.models.auto.tokenization_auto
import transformers.models.llama.configuration_llama

import eps_dagster.cli.app
import eps_dagster.cli.run
import eps_dagster.kinds.patching.probe.logistic
import tests.support.processes
from eps_dagster.core.registry import registry

registry()
gc.freeze()  # a collection would copy every page that holds an object
