"""Say in plain sentences what a study found. Every output shows these same ones."""

import logging
from collections import defaultdict
from collections.abc import Iterator

from eps_dagster.core.build_status import BuildStatus, Node
from eps_dagster.core.freshness import Freshness
from eps_dagster.core.step import WHOLE
from eps_dagster.core.study import Findings, Study
from eps_dagster.store import CheckResult, Store

Sentences = dict[str, list[str]]  # under their labels, in the order of reading


def state_findings(freshness: Freshness, store: Store) -> Sentences:
    """Results that are not those of the present study file are not stated as findings. An error in
    a kind's code is logged and stated, so that the rest of a page or a run's output still shows."""
    study = freshness.study
    try:
        asked = study.asked() if study else None
        findings = _findings(freshness, store)
    except Exception as error:
        logging.getLogger(__name__).exception("The findings of %s failed.", freshness.name)
        # Its message may name a path, and these sentences are published.
        why = f"the kind's code raised {type(error).__name__}, whose traceback is in the log"
        asked, findings = None, Findings([f"The findings could not be computed: {why}."])
    labelled = {
        "Asked": [asked] if asked else [],
        "Found": findings.found,
        "Not tested": findings.untested,
        "Cautions": findings.cautions,
    }
    return {label: list(sentences) for label, sentences in labelled.items() if sentences}


def _findings(freshness: Freshness, store: Store) -> Findings:
    study, failed = freshness.study, _failed_gates(freshness.builds)
    if halts := [sentence for sentence, is_halt in failed.items() if is_halt]:
        return Findings(["Nothing yet.", *halts])
    if freshness.why or not study:
        if not store.has_partitions(freshness.name):
            return Findings(["Nothing yet: the study has not been run."])
        return Findings([f"Nothing that is current: {freshness.why}."])
    findings = study.findings(store)
    return findings._replace(cautions=[*findings.cautions, *failed, *common_cautions(study)])


def _failed_gates(builds: BuildStatus | None) -> dict[str, bool]:
    """Word each gate that fails on the present inputs and thresholds, and say whether it halts."""
    failures: dict[str, list[tuple[Node, CheckResult]]] = defaultdict(list)
    for node in builds.nodes() if builds else ():
        if builds and builds.status(node).state == "done":
            for verdict in (each for each in builds.manifest(node).verdicts if not each.passed):
                failures[verdict.gate].append((node, verdict))
    worded = {}
    for gate, found in failures.items():
        node, worst = max(found, key=lambda each: each[1].halts)
        outcome = "halted the study" if worst.halts else "warns"
        others = f", and on {len(found) - 1} more" if len(found) > 1 else ""
        sentence = f"The gate {gate} {outcome}: {worst.message.removesuffix('.')}."
        if others or node.partition != WHOLE:
            sentence += f" It fails on the partition {node}{others}."
        worded[sentence] = worst.halts
    return worded


def common_cautions(study: Study) -> Iterator[str]:
    if relaxed := study.relaxed_gates:
        yield f"The study file relaxes these gates: {', '.join(relaxed)}."
    if study.is_pilot:
        yield "This is a pilot, on a small slice of the study."
