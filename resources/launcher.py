"""Launch and end the runs of `eps ui`."""

import dagster as dg

from eps_dagster.core import Workspace, dagster_name
from eps_dagster.errors import EpsError
from eps_dagster.resources.cancelling import with_senders
from eps_dagster.resources.dagster_internals import LaunchRunContext, instance_of


class RunLauncher(dg.DefaultRunLauncher):
    """Unlike Dagster's own, this names the fault of a study file, and can end any of our runs."""

    def launch_run(self, context: LaunchRunContext) -> None:
        """A run loads the definitions anew, and would find only that its assets are gone."""
        run, workspace = context.dagster_run, Workspace.current()
        checks = run.asset_check_selection or ()
        keys = [*(run.asset_selection or ()), *(check.asset_key for check in checks)]
        wanted = {run.job_name.removeprefix("update_"), *(key.path[0] for key in keys)}
        try:
            for name in {*workspace.known(), *workspace.store.studies()}:
                if dagster_name(name) in wanted:
                    workspace.find(name)
        except EpsError as error:
            instance_of(self).report_run_failed(run, str(error))
            return
        super().launch_run(context)

    def terminate(self, run_id: str) -> bool:
        """The runs that launched this one end too, or they would go on to the next. Only the
        outermost is told: the others watch it, and a second mark could come too late."""
        runs = [run for run in with_senders(instance_of(self), run_id) if not run.is_finished]
        if not runs:
            return False
        if runs[-1].remote_job_origin:
            super().terminate(runs[-1].run_id)
        else:
            instance_of(self).report_run_canceling(runs[-1])
        return True
