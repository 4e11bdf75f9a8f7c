"""Gather the members' main estimates into one table."""

from collections.abc import Mapping, Sequence
from typing import Any

from eps_dagster import extend as eps
from eps_dagster.core import BuildStatus
from eps_dagster.core.job import InputFiles
from eps_dagster.core.summary import STATS_FILE, stats_file
from eps_dagster.dbt_like_sql.project import ROOT
from eps_dagster.errors import EpsError
from eps_dagster.kinds.models.study import ModelsStudy
from eps_dagster.reporting.side_by_side import side_by_side

SQL = eps.load_project(ROOT / "models")


class ModelEstimates(eps.Step):
    """Set the main estimates of the file's models side by side. One that a gate halted has the
    gate's finding in place of numbers."""

    design: ModelsStudy
    tables = SQL.schemas("model_estimates")

    @property
    def peer_assets(self) -> Sequence[tuple[str, str]]:
        return [(member.name, member.summary_asset) for member in self.design.members.values()]

    def settings(self, partition: str, pins: eps.Pins) -> Mapping[str, Any]:
        """Nothing is built while a member is out of date, so no stored table has those settings,
        and the table is out of date for as long as the member is."""
        states: dict[str, Any] = {}
        for member in self.design.members.values():
            builds = BuildStatus(member, pins.store)
            if halt := next((each.verdict for each in builds.halts()), None):
                finding = halt.message.removesuffix(".")
                states[member.name] = {"halted": f"halted by the gate {halt.gate}: {finding}"}
            else:
                why = builds.why_study_out_of_date()
                states[member.name] = {"out_of_date": why} if why else {}
        return {"list of models": list(self.design.members), **states}

    def peer_reads(self, job: eps.Job) -> Sequence[InputFiles]:
        """A halted member's summary is that of other settings, so its failed gate is the parent."""
        reads: list[InputFiles] = []
        for member in self.design.members.values():
            if "halted" in job.settings[member.name]:
                stored = job.store.all_current(member.name)
                reads += [(m, ()) for m in stored if any(each.halts for each in m.verdicts)]
            else:
                stored = job.store.all_current(member.name, member.summary_asset)
                reads += [(summary, tuple(summary.files)) for summary in stored]
        return reads

    def exports(self, partition: str) -> Mapping[str, str]:
        return {STATS_FILE: STATS_FILE}

    def build(self, job: eps.Job, services: eps.Services) -> eps.Output:
        members = self.design.members
        found = {label: self._headlines(job, member) for label, member in members.items()}
        about = {
            label: {"position": position, "member": member.name}
            | {"is_halted": "halted" in job.settings[member.name]}
            for position, (label, member) in enumerate(members.items(), 1)
        }
        rows = [row | about[row["model"]] for row in side_by_side(found, "model")]
        return eps.Output({"estimates": rows, **stats_file({"estimates": rows})})

    def _headlines(self, job: eps.Job, member: eps.Study) -> list[eps.Headline] | str:
        """Return the member's estimates, or why it has none."""
        state, study = job.settings[member.name], self.design
        if why := state.get("out_of_date"):
            raise EpsError(
                f"{study.name}/{self.name} needs {member.name}, which is out of date: {why}. "
                f"Launch the job of {study.name}, or run `eps run {study.name}`."
            )
        if "halted" in state or not study.member_kind.headlines:
            return state.get("halted", study.why_no_estimates)
        [summary] = job.peers[member.name].shards(member.summary_asset, STATS_FILE).values()
        return list(study.member_kind.headlines(eps.read_stats(summary)))
