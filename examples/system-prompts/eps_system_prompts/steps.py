"""Each step builds the asset of its name. `settings` returns all that can change its content."""

from dataclasses import asdict
from typing import Any

import pyarrow as pa

from eps_dagster import extend as eps

TOKENS, SHARE = pa.list_(pa.int32()), pa.float64()
SHOWS_TRAIT_ABOVE = 50  # on the judge's scale of 0 to 100


class TraitPrompts(eps.Step):
    """Every question is put after one system prompt, as the tokens that the model sees."""

    tables = {"prompts": eps.schema("question", token_ids=TOKENS, stop_token_ids=TOKENS)}

    def settings(self, partition: str, pins: eps.Pins) -> dict[str, Any]:
        return {
            "chat": pins.model(self.options.model).chat_identity,
            "system": self.options.prompts[partition],
            "questions": self.design.questions,
        }

    def build(self, job: eps.Job, services: eps.Services) -> eps.Output:
        model = services.pins.model(self.options.model)
        chat, rows = model.load_chat(), []
        stops = model.facts(chat).stop_token_ids
        for question in job.settings["questions"]:
            tokens = chat.render(eps.Conversation(question, job.settings["system"])).token_ids
            rows.append({"question": question, "token_ids": tokens, "stop_token_ids": stops})
        return eps.Output({"prompts": rows})


class TraitAnswers(eps.RolloutStep):
    """The model answers each question several times."""

    def workload(self, partition: str) -> eps.Workload:
        return eps.Workload(rollouts=len(self.design.questions) * self.draws)

    def plan(self, job: eps.Job) -> eps.ShardPlan:
        rows, prompts = job.rows("trait_prompts", "prompts"), []
        for index, row in enumerate(rows):
            name = f"{job.partition}|{index}"
            columns = {"cell": job.partition, "context_id": name}
            prompts.append(eps.Prompted(tuple(row["token_ids"]), None, name, columns))
        return eps.ShardPlan(prompts, tuple(rows[0]["stop_token_ids"]))


class TraitScores(eps.ScoringStep):
    """The judge scores each answer for the trait."""

    judged_asset = "trait_answers"

    def settings(self, partition: str, pins: eps.Pins) -> dict[str, Any]:
        rubric = {"trait": self.options.trait, "pattern": self.options.pattern}
        return {**super().settings(partition, pins), **rubric}

    def workload(self, partition: str) -> eps.Workload:
        calls = len(self.design.questions) * self.options.draws
        return eps.Workload(judge_calls=calls, judge=self.options.judge)

    def questions(self, job: eps.Job) -> list[eps.Question]:
        rubric = eps.Rubric("value", self.options.trait, self.options.pattern)
        answers = job.rows("trait_answers", "rollouts")
        return [eps.Question(self.options.judge, answer, "trait", rubric) for answer in answers]


class TraitRates(eps.Step):
    """This is each prompt's share of answers with the trait. Questions are the independent units,
    and an answer with no score is left out."""

    tables = {"rates": eps.schema("prompt", n=pa.int64(), mean=SHARE, lo=SHARE, hi=SHARE)}

    def build(self, job: eps.Job, services: eps.Services) -> eps.Output:
        rates = []
        for (prompt,), rows in eps.grouped(job.rows("trait_scores", "scores"), "cell").items():
            scored = [row for row in rows if row["score"] is not None]
            shows = [float(row["score"] > SHOWS_TRAIT_ABOVE) for row in scored]
            rate = eps.mean_interval(shows, [row["context_id"] for row in scored], scale=eps.SHARE)
            rates.append({"prompt": prompt, **asdict(rate)})
        return eps.Output({"rates": rates})
