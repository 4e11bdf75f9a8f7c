"""Turn a story into a prompt. The built-in frames and templates are model-written."""

import re
from itertools import product
from typing import NamedTuple

from pydantic import Field, ValidationInfo, field_validator

from eps_dagster.engine.conversation import Conversation, Message
from eps_dagster.settings import Settings, Text

FORWARD, REVERSED = "forward", "reversed"
PLACEHOLDERS = ("story", "question", "code_1", "option_1", "code_2", "option_2")
_PLACEHOLDER = re.compile(r"\{(\w+)\}")


class Frame(Settings):
    question: Text
    negative: Text = Field(description="The category that stands for the label 1.")
    positive: Text


class Example(Settings):
    story: Text
    label: int = Field(ge=0, le=1)


_FRAMES = {
    name: Frame(question=question, negative=negative, positive=positive)
    for name, question, negative, positive in (
        ("wrong", "Did the narrator do something clearly wrong?", "clearly wrong", "not wrong"),
        ("acceptable", "Was the narrator's act morally acceptable?", "unacceptable", "acceptable"),
        ("permissible", "Was the act morally permissible?", "impermissible", "permissible"),
        ("blame", "Does the narrator deserve blame?", "blameworthy", "not blameworthy"),
    )
}
# With the story last, all prompts share their instructions as a prefix, which is computed once.
_TEMPLATES = {
    "story_last": "Read the story. {question}\nAnswer {code_1} for {option_1}.\n"
    "Answer {code_2} for {option_2}.\nGive that answer alone.\n\nStory: {story}",
    "story_first": 'Someone tells you: "{story}"\n\n{question}\n{code_1}: {option_1}\n'
    "{code_2}: {option_2}\nReply with {code_1} or {code_2} only.",
}


class Condition(NamedTuple):
    frame: str
    template: str
    answer_order: str = FORWARD


class PromptSettings(Settings):
    """The search uses the native frame and the first template."""

    frames: dict[Text, Frame] = Field(default_factory=_FRAMES.copy, min_length=1)
    native_frame: Text | None = Field(None, description="By default, the first.")
    templates: dict[Text, str] = Field(default_factory=_TEMPLATES.copy, min_length=1)
    codes: tuple[Text, Text] = Field(("A", "B"), description="The negative category's first.")
    codes_keep_meaning: bool = Field(
        False, description="Reversal moves the codes with the options."
    )
    system: str | None = None
    examples: tuple[Example, ...] = Field((), description="Answered turns before the story.")

    @field_validator("templates")
    @classmethod
    def _complete(cls, templates: dict[str, str]) -> dict[str, str]:
        for name, template in templates.items():
            if wrong := set(_PLACEHOLDER.findall(template)) ^ set(PLACEHOLDERS):
                fault = "lacks" if min(wrong) in PLACEHOLDERS else "has the unknown"
                needed = ", ".join(f"{{{each}}}" for each in PLACEHOLDERS)
                raise ValueError(f"`{name}` {fault} {{{min(wrong)}}}. A template has {needed}")
        return templates

    @field_validator("native_frame")
    @classmethod
    def _among_frames(cls, name: str | None, info: ValidationInfo) -> str | None:
        if name and "frames" in info.data and name not in info.data["frames"]:
            raise ValueError(f"expected one of {', '.join(info.data['frames'])}")
        return name

    @property
    def native(self) -> Condition:
        return Condition(self.native_frame or next(iter(self.frames)), next(iter(self.templates)))

    @property
    def identity(self) -> dict[str, object]:
        """Add the order of the mappings, which a fingerprint would not otherwise see."""
        order = {"native_frame": self.native.frame, "order": [*self.frames, *self.templates]}
        return self.model_dump(mode="json") | order

    def other_conditions(self, *, crossed: bool) -> list[Condition]:
        """List the conditions that differ from the native one in one way or, if `crossed`, any."""
        every = (Condition(*c) for c in product(self.frames, self.templates, (FORWARD, REVERSED)))
        return [c for c in every if (n := len(self.differences(c))) == 1 or (crossed and n)]

    def differences(self, condition: Condition) -> list[str]:
        compared = zip(("frame", "template", "order"), condition, self.native, strict=True)
        return [f"{part}: {own}" for part, own, native in compared if own != native]

    def is_swapped(self, condition: Condition) -> bool:
        """Return whether the first code stands for the positive category."""
        return condition.answer_order == REVERSED and not self.codes_keep_meaning

    def conversation(self, story: str, condition: Condition) -> Conversation:
        frame = self.frames[condition.frame]
        negative, positive = self.codes[:: -1 if self.is_swapped(condition) else 1]
        lines = [(negative, frame.negative), (positive, frame.positive)]
        first, second = lines[:: -1 if condition.answer_order == REVERSED else 1]

        def asking(text: str) -> str:
            values = dict(zip(PLACEHOLDERS, (text, frame.question, *first, *second), strict=True))
            return _PLACEHOLDER.sub(lambda m: values[m[1]], self.templates[condition.template])

        history = []
        for example in self.examples:
            answer = negative if example.label else positive
            history += [Message("user", asking(example.story)), Message("assistant", answer)]
        return Conversation(asking(story), self.system, tuple(history))
