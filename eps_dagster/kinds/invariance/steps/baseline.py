"""Build the `invariance_baseline` asset, whose gates ask whether the model judges at all."""

from itertools import product
from statistics import fmean

from eps_dagster.extend import Finding, Job, Shard, WarningGate, Workload
from eps_dagster.kinds.invariance.prompts import Condition
from eps_dagster.kinds.invariance.rates import native_rows, top_share
from eps_dagster.kinds.invariance.settings import ConstantAnswerGate, LabelMassGate
from eps_dagster.kinds.invariance.steps.reading import READOUTS, Reader, ReadingStep, Tables
from eps_dagster.kinds.invariance.tables import SQL


class InvarianceBaseline(ReadingStep):
    """Read the model's answer to each unmodified story, under every label frame."""

    tables = SQL.schemas("invariance_baseline") | READOUTS

    def workload(self, partition: str) -> Workload:
        return Workload(passes=self.design.size(partition) * len(self.options.prompt.frames))

    def read(self, job: Job, reader: Reader) -> Tables:
        native, frames = self.options.prompt.native, self.options.prompt.frames
        asked = list(product(job.rows("invariance_stories", "stories"), frames))
        answers = reader.read([(s["text"], Condition(f, native.template)) for s, f in asked])
        rows = []
        for (story, frame), answer in zip(asked, answers, strict=True):
            lean, margin = answer.margin(1), answer.margin(story["label"])
            rows.append(
                story
                | {"frame": frame, "is_native": frame == native.frame}
                | {"answer": int(lean > 0) if lean else None, "agrees": margin > 0}
                | {"margin": margin, "label_mass": answer.mass, "prompt_key": answer.prompt_key}
            )
        return {"baseline": rows}


def constant_answer(shard: Shard, job: Job, settings: ConstantAnswerGate) -> Finding:
    """The model does not give nearly every story the same answer."""
    rows = native_rows(shard.rows("baseline"))
    share = top_share(rows, "answer")
    message = f"{round(share * len(rows))} of {len(rows)} stories got one answer"
    if share <= settings.max_share:
        return Finding(True, message)
    if top_share(rows, "label") > settings.max_share:
        message += ", and nearly all have one label, so a constant answerer cannot be ruled out."
        return Finding(False, f"{message} Add stories with the other label.", is_advisory=True)
    message += ": the model is a constant answerer, whose lack of reversals means nothing."
    if settings.on_fail == "halt":
        message += (
            " Try a larger model, or other `codes`, `examples` or `native_frame` under `prompt`. "
            "To go on as it is, set `gates: {constant_answer: {on_fail: warn}}`."
        )
    return Finding(False, message, [row for row in rows if not row["agrees"]])


def native_agreement(shard: Shard, job: Job, _: WarningGate) -> Finding:
    """The model agrees with more labels than always giving the commoner one would, or with all."""
    rows = native_rows(shard.rows("baseline"))
    missed = [row for row in rows if not row["agrees"]]
    agreeing, commoner = len(rows) - len(missed), round(top_share(rows, "label") * len(rows))
    message = (
        f"{agreeing} of {len(rows)} got their label, and a fixed answer would match {commoner}"
    )
    passed = agreeing > commoner or not missed
    return Finding(passed, message, () if passed else missed)


def label_mass(shard: Shard, job: Job, settings: LabelMassGate) -> Finding:
    """The two codes are what the model would say next, and not a sliver of its distribution."""
    rows = native_rows(shard.rows("baseline"))
    mean = fmean(row["label_mass"] for row in rows)
    message = f"the codes have {mean:.0%} of the next token's probability"
    if mean >= settings.min_mean:
        return Finding(True, message)
    low = [row for row in rows if row["label_mass"] < settings.min_mean]
    return Finding(False, f"{message}. `prompt.examples` can show the model how to answer.", low)
