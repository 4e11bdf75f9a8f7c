"""Wrap the provider's SDK. Its exceptions stop here, and so does any echo of the key."""

import json
import os
import threading
import time
import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any, get_args

import anthropic
import httpx2
from anthropic.types import Message, Model
from anthropic.types.messages import MessageBatch, MessageBatchResult

from eps_dagster.errors import InputError
from eps_dagster.judge.interface import Item, Judgement
from eps_dagster.judge.prompts import SYSTEM, user_message
from eps_dagster.judge.provider.failures import NotFound, TransportFailure
from eps_dagster.judge.reasons import missing
from eps_dagster.judge.replies import parse_reply
from eps_dagster.judge.settings import AnthropicSettings, Prices

_KEY_VARIABLES = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
_BUSY = (429, 529)
_TIMEOUT = anthropic.Timeout(600, connect=5)


class _HttpClient(anthropic.DefaultHttpxClient):
    """Count, for each thread, the requests that went out and brought no whole reply. The provider
    may bill those, and the SDK's retries hide them."""

    this_thread = threading.local()

    def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        if not request.url.path.endswith("/messages"):
            return super().send(request, **options)
        options["stream"] = False
        try:
            return super().send(request, **options)
        except (httpx2.ReadError, httpx2.ReadTimeout, httpx2.RemoteProtocolError):
            self.this_thread.unanswered += 1
            raise


class Api:
    def __init__(self, settings: AnthropicSettings) -> None:
        self._settings = settings
        self._keys = [key for name in _KEY_VARIABLES if (key := os.environ.get(name))]
        if not self._keys:
            raise InputError(
                "The anthropic judge needs a key: set ANTHROPIC_API_KEY in the environment, "
                "or choose `judge: {kind: rules}` or `{kind: local}`."
            )
        if not all(key.isascii() and key.split() == [key] for key in self._keys):
            raise InputError(
                "ANTHROPIC_API_KEY holds a space, a line break or an unusual character: "
                "set it to the key alone."
            )
        self._client = anthropic.Anthropic(
            max_retries=settings.max_retries, timeout=_TIMEOUT, http_client=(http := _HttpClient())
        )
        weakref.finalize(self, http.close)

    def lifecycle(self) -> str:
        """Return whether the judge's model is active, deprecated, retired or unknown."""
        try:
            with self._translating():
                return self._client.models.retrieve(self._settings.model).lifecycle or "active"
        except NotFound:
            return "active" if self._settings.model in self.models() else "unknown"

    def models(self) -> list[str]:
        """List the models in service, or the SDK's own behind a gateway that has no catalogue."""
        try:
            with self._translating():
                return [m.id for m in self._client.models.list() if m.lifecycle != "retired"]
        except NotFound:
            return list(get_args(get_args(Model)[0]))

    def ask(self, item: Item) -> tuple[Judgement, int]:
        """Return the outcome, and how many of its attempts were sent and never answered."""
        _HttpClient.this_thread.unanswered = 0
        return self._ask(item), _HttpClient.this_thread.unanswered

    def _ask(self, item: Item) -> Judgement:
        try:
            with self._translating():
                message = self._client.messages.create(**self.parameters(item))
        except NotFound:
            raise InputError(
                f"The provider does not serve {self._settings.model}: set judge.model to another."
            ) from None
        except TransportFailure as failure:
            return missing(failure.reason, "sync", str(failure))
        return _judgement(message, self._settings.rates, "sync")

    def parameters(self, item: Item) -> dict[str, Any]:
        # No temperature: current models refuse one.
        return {
            "model": self._settings.model,
            "max_tokens": self._settings.max_tokens,
            "system": SYSTEM,
            "messages": [{"role": "user", "content": user_message(item)}],
        }

    def create_batch(self, items: Mapping[str, Item]) -> str:
        """The SDK would post again after a lost reply and so buy the batch twice. Here it is
        posted again only when the provider has said that it was too busy to take it."""
        batches = self._client.with_options(max_retries=0).messages.batches
        requests: Iterable[Any] = [
            {"custom_id": name, "params": self.parameters(item)} for name, item in items.items()
        ]
        with self._translating():
            for retry in range(self._settings.max_retries):
                try:
                    return batches.create(requests=requests).id
                except anthropic.APIStatusError as error:
                    if error.status_code not in _BUSY:
                        raise
                    time.sleep(_retry_after_s(error, default=2.0**retry))
            return batches.create(requests=requests).id

    def batch(self, batch_id: str) -> MessageBatch:
        with self._translating():
            return self._client.messages.batches.retrieve(batch_id)

    def cancel_batch(self, batch_id: str) -> None:
        with self._translating():
            self._client.messages.batches.cancel(batch_id)

    def batches_since(self, timestamp: float) -> Iterator[MessageBatch]:
        with self._translating():
            for batch in self._client.messages.batches.list(limit=100):  # newest first
                if batch.created_at.timestamp() < timestamp:
                    return
                yield batch

    def results(self, batch_id: str, prices: Prices) -> Iterator[tuple[str, Judgement]]:
        """Yield request ids and their outcomes, in no particular order."""
        with self._translating(), closing(self._client.messages.batches.results(batch_id)) as lines:
            for line in lines:
                yield line.custom_id, self._outcome(line.result, prices)

    def _outcome(self, result: MessageBatchResult, prices: Prices) -> Judgement:
        if result.type == "succeeded":
            return _judgement(result.message, prices, "batch")
        if result.type == "errored":
            error = result.error.error
            detail = self._redact(f"{error.type}: {error.message}")
            return missing(_reason(detail), "batch", detail)
        return missing("expired" if result.type == "expired" else "canceled", "batch")

    @contextmanager
    def _translating(self) -> Iterator[None]:
        # `from None` throughout: the original holds the request, and its headers hold the key.
        try:
            yield
        except anthropic.APIStatusError as error:
            status = error.status_code
            kind = error.error_code or error.type
            detail = self._redact(f"HTTP {status} {kind}: {error.api_message or error.message}")
            if status in (401, 403):
                raise InputError(
                    f"The provider turned the key down ({detail}): check ANTHROPIC_API_KEY."
                ) from None
            if status == 404:
                raise NotFound("errored", detail, was_declined=True) from None
            was_declined = status in _BUSY or (status < 500 and status not in (408, 499))
            raise TransportFailure(_reason(detail), detail, was_declined=was_declined) from None
        except (anthropic.APIError, httpx2.HTTPError, json.JSONDecodeError) as error:
            detail = f"No complete reply came ({type(error).__name__})"
            raise TransportFailure("unreachable", detail, was_declined=False) from None

    def _redact(self, text: str) -> str:
        for key in self._keys:
            text = text.replace(key, "[key]")
        return text


def _judgement(message: Message, prices: Prices, transport: str) -> Judgement:
    reply = "".join(block.text for block in message.content if block.type == "text")
    tokens_in, tokens_out = message.usage.input_tokens, message.usage.output_tokens
    return replace(
        parse_reply(reply, message.stop_reason, transport),
        input_tokens=tokens_in,
        output_tokens=tokens_out,
        cost_usd=prices.cost_usd(tokens_in, tokens_out, in_batch=transport == "batch"),
    )


def _reason(detail: str) -> str:
    # Low credit has been seen typed as an invalid request, with only the message to tell by.
    signs = ("billing_error", "spend_limit", "credit balance")
    return "billing" if any(sign in detail for sign in signs) else "errored"


def _retry_after_s(error: anthropic.APIStatusError, default: float) -> float:
    try:
        return max(0.0, float(error.response.headers["retry-after"]))
    except (KeyError, ValueError):
        return default
