"""Asks a model that replies in words: probes it once, then sends each prompt as a call of its own, or in batches."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, groupby
from typing import cast

from askance.core import defaults
from askance.core.errors import AskanceError, CallError, InputError
from askance.core.hashing import seed_from
from askance.core.records import LOGPROBS, SAMPLES, SCHEMA, Answer, Prompt
from askance.engine.batches.requests import at_batch_price
from askance.engine.batches.runner import run_batches
from askance.engine.budget import Spending, estimate_spending, estimate_tokens, total_by_model
from askance.engine.calls import Call, is_pending, read_again
from askance.engine.circuit_breaker import ServedModel
from askance.engine.collections import SET_ASIDE
from askance.engine.dispatch import Coroutine, Request, dispatch
from askance.engine.prompt_cache import CacheMarks, MakeJob, estimate_saving, in_cache_order
from askance.engine.run import Run
from askance.engine.runners.loop import AnswerRunner
from askance.engine.runners.probe import Probe, as_sent, at_temperature, no_schema, to_answer, to_failure
from askance.engine.spot_check import SpotCheck, StoredCall, reading_of
from askance.files.images import image_size
from askance.models.chat import (
    JUDGES_LOSSLESS_SIDE,
    LOSSLESS_SIDE,
    CachePoints,
    ChatModel,
    ChatParams,
    ChatReply,
    CustomChat,
    EncodedImage,
    Upload,
)
from askance.models.hosted.opening import open_batches
from askance.models.registry import Model, Trust
from askance.stats.changes import Reading


def _probe_topic(kind: str, sampling: str) -> str:
    """Name a stored probe. One that did not try the `sampling` fields leads to answers sampled without them."""
    return f"probe for {kind} with {sampling}" if sampling else f"probe for {kind}"


class ChatRunner(AnswerRunner):
    """Puts planned prompts to a `ChatModel`."""

    def __init__(self, model: Model, run: Run, samples: int | None = None) -> None:
        """Set up the runner. With `samples`, each prompt is sampled that often, whatever the run's readout."""
        super().__init__(model, run, samples or run.samples)
        self._chat = cast(ChatModel, model.backend)
        self._served = ServedModel(model.name)
        self._marks = CacheMarks({})
        self._decoded: tuple[tuple[str, ...], list[EncodedImage]] = ((), [])
        """The hashes and the pixels of the last images that the user's own model was shown."""
        params = replace(self._chat.default_params, sampling=self._chat.full_sampling)
        if not (isinstance(self._chat, CustomChat) or self._began_in_png()):
            params = replace(params, lossless_side=JUDGES_LOSSLESS_SIDE)
        if samples or run.readout in (SAMPLES, SCHEMA):
            params = replace(params, top_logprobs=0)
        if run.readout == SCHEMA and not samples:  # Open prompts have no choice to hold a reply to.
            if not self._chat.takes_schema:
                raise InputError(no_schema(model.name, "only a hosted model's provider can"))
            params = replace(params, constraint=SCHEMA)
        self._default_params, self._topic = params, _probe_topic(params.constraint or params.readout, params.sampling)
        self._adopt_probe()
        self._distrust_votes()

    def _distrust_votes(self) -> None:
        """Ask anew a sampled model whose earlier replies cannot be shown to be its own."""
        # Other weights give other log-probabilities, but a few votes cannot show a change.
        is_known = self._collection.trust is Trust.VERSIONED or self._names_snapshot
        if self._probed and self._params.readout != LOGPROBS and not is_known:
            self._collection.distrust(self._way)
            self._adopt_probe()

    def estimate_cost(self, calls: Sequence[Call]) -> Spending:
        """Estimate what `run` would spend. The most allows for a readout that the probe has yet to find."""
        self._check(calls)
        pending = self.source.pending_calls(calls, self._run.workspace)
        count = sum(pending.values())
        longest = max((prompt.system + prompt.text for call in calls for prompt in call.prompts), key=len)
        images = max(len(call.images) for call in calls)
        cost = estimate_tokens(self._model, longest, images, self._run.settings.max_tokens)
        may_turn_to_sampling = not self._probed and self._params.readout == LOGPROBS
        most = count * (self._samples if may_turn_to_sampling else 1)
        direct = estimate_spending(self._model, cost, count, most)
        direct = replace(direct, cache_saving=estimate_saving(self._model, pending))
        if not (direct.usd and self._run.may_batch and open_batches(self._chat)):
            return direct
        probes = 0 if self._probed else 1  # A probe is a direct call.
        in_batch = estimate_spending(at_batch_price(self._model), cost, count - probes, most - probes)
        (batched,) = total_by_model([estimate_spending(self._model, cost, probes, probes), in_batch])
        shown = replace(batched, cache_saving=direct.cache_saving, batched=True) if self._run.batch else direct
        return replace(shown, batch_saving=direct.usd - (batched.usd or 0))

    def run(self, calls: Sequence[Call]) -> None:
        """Probe the model, unless that has been done, and make the calls whose answers the workspace lacks."""
        self._check(calls)
        if not self._collection.start_asking():
            return
        if not self._probed:
            dispatch(self._model, [self._probe(calls)], self._run)
            self._distrust_votes()  # The probe may have led to votes that a run with another --readout stored.
        if not self._probed:
            return
        self._note_encoding(calls)
        run_batches(self._model, self.source, self._params, calls, self._run)
        if not (self._run.halted or (self._run.batch and open_batches(self._chat))):
            self._marks = CacheMarks(self.source.pending_calls(calls, self._run.workspace))
            self._ask(calls)

    def _began_in_png(self) -> bool:
        """Tell whether this workspace has sent the model PNG for larger pictures. Its runs then stay comparable."""
        samplings = {"", self._chat.full_sampling}
        topics = [_probe_topic(kind, sampling) for kind in (LOGPROBS, SAMPLES, SCHEMA) for sampling in samplings]
        identities = (self._model.identity, self._collection.identity(self._model.identity))
        probes = [probe for one in identities for probe in self._run.workspace.cached_values(one, topics).values()]
        return any("lossless_side" not in probe for probe in probes)

    def _note_encoding(self, calls: Sequence[Call]) -> None:
        """Record whether any of these pictures goes as JPEG, where a judge that began in PNG would get PNG."""
        side, collection = self._params.lossless_side, self._collection
        if side == LOSSLESS_SIDE or collection.encoding_matters or self._run.dry:
            return
        digests = dict.fromkeys(digest for call in calls for digest in call.images)
        sizes = (image_size(self._run.workspace.images.read(digest)) for digest in digests)
        collection.encoding_matters = any(side**2 < width * height <= LOSSLESS_SIDE**2 for width, height in sizes)

    def _adopt_probe(self) -> None:
        """Take on the parameters of the stored probe, if there is one, and the identity that follows from them."""
        probed = self._run.workspace.cached_value(self._collection.identity(self._model.identity), self._topic)
        if self._run.dry and not probed:  # A model that is to be asked anew will most likely be read as it was.
            probed = self._collection.last_probes.get(self._topic)
        self._collection.last_probes[self._topic] = probed
        self._probed = probed is not None
        self._params = at_temperature(ChatParams(**probed) if probed else self._default_params, self._run.temperature)
        self._way = {**self._model.identity, **self._params.record(), "readout": self._params.readout}

    @property
    def _names_snapshot(self) -> bool:
        """Whether the name in its replies settles which model it is. A user's own server may call anything that."""
        return self._collection.trust is Trust.PROVIDER and bool(self._params.served)

    def _check(self, calls: Sequence[Call]) -> None:
        """See that it is the model that answered the probe and gave the stored replies, or else start afresh."""
        if not (self._probed and self._collection.is_checked and self._collection.number != SET_ASIDE):
            return
        if self._params.served:
            # A call that was answered before cannot be rejected for its image.
            answered = (call for call in calls if self._collection.has_earlier(self._way, call.images))
            asks = (partial(self._snapshot, call) for call in chain(answered, calls))
            SpotCheck(self._collection, self._way, self._run).of_snapshot(self._params.served, asks)
            self._adopt_probe()
        if not self._names_snapshot:
            self._check_replies(calls)
            self._adopt_probe()

    def _snapshot(self, call: Call) -> Generator[Request, ChatReply, str]:
        reply = yield self._request(self._uploads(call.images), call.prompts[0], self._params)
        return reply.served_model

    def _stored_call(self, call: Call) -> StoredCall | None:
        """Pick one of a call's stored prompts, by its images, so that a spot check meets many questions."""
        if not self._collection.has_earlier(self._way, call.images):
            return None
        firsts = []
        for prompt, answers in zip(call.prompts, self.source.answers(call, self._run.workspace), strict=True):
            if answers and answers[0] and not is_pending(answers[0]):
                firsts.append((prompt, answers[0]))
        if not firsts:
            return None
        prompt, answer = firsts[seed_from(call.images) % len(firsts)]
        return StoredCall(call.images, reading_of([answer]), partial(self._again, call, prompt))

    def _again(self, call: Call, prompt: Prompt) -> Generator[Request, ChatReply, Reading]:
        reply = yield self._request(self._uploads(call.images), prompt, self._params)
        return reading_of([read_again(to_answer(reply, prompt, self._params), prompt)])

    def _probe(self, calls: Sequence[Call]) -> Coroutine:
        """Find out which parameters the model takes. The audit's own first prompt is used, so no answer is wasted."""
        for call in self.pending(calls):
            prompt = call.prompts[0]
            request = partial(self._request, self._uploads(call.images), prompt)
            probe = Probe(self._model.name, self._chat, prompt, self._run.temperature, request)
            try:
                asked, reply = yield from probe.send(self._params)
            except CallError as error:
                self._save_probed(call, to_failure(error, self._params))
                if error.throttled or error.maybe_billed:  # These are no fault of the image, so no other is tried.
                    raise AskanceError(f"{self._model.name} could not be probed ({error}).") from error
                self._breaker.failed(call.images, str(error))
                continue
            found = {self._topic: probe.conclude(asked, reply).record()}
            self._run.workspace.cache_values(self._collection.identity(self._model.identity), found)
            self._collection.checks.snapshot = reply.served_model
            self._adopt_probe()
            if all(getattr(asked, key) == getattr(self._params, key) for key in ("temperature", "reasoning_effort")):
                self._save_probed(call, to_answer(reply, prompt, self._params))
            self._breaker.succeeded(call.images)
            return

    def _save_probed(self, call: Call, answer: Answer) -> None:
        self._run.workspace.save_answers(self.source.identity, call.images, {call.prompts[0]: answer})

    def _jobs(self, todo: Iterable[Call]) -> Iterator[Coroutine | None]:
        """Yield a job for each pending prompt, so that the prompts about one image can be in flight together."""
        if not self._model.provider.hosted:
            yield from (make_job() for make_job in self._prompts(todo))
            return
        groups = (self._prompts(group) for _, group in groupby(todo, lambda call: call.images[:1]))
        yield from in_cache_order(groups, self._run.concurrency or defaults.CONCURRENCY)

    def _prompts(self, calls: Iterable[Call]) -> Iterator[MakeJob]:
        """Yield what makes the job for each pending prompt."""
        for call in calls:
            limits = dict(zip(call.prompts, self.source.limits(call), strict=True))
            for prompt, answers in self._answers(call).items():
                if any(map(is_pending, answers)):
                    yield partial(self._answer, call, prompt, answers, limits[prompt])

    def _answer(self, call: Call, prompt: Prompt, stored: list[Answer | None], most: int) -> Coroutine:
        """Ask one prompt as often as it still needs, up to `most` times in all."""
        self._unread.check()
        first, images, source = stored[0], self._uploads(call.images), self.source
        for repeat in range(most):
            if repeat == source.wanted(first):
                return
            if repeat < len(stored) and not is_pending(stored[repeat]):
                continue
            asked = replace(prompt, repeat=prompt.repeat + repeat) if repeat else prompt
            with self._attempt(call.images, partial(self._save_failure, call, asked)):
                if reason := self._breaker.given_up(call.images):
                    raise CallError(reason)
                answer = to_answer((yield from self._reply(call, images, asked)), prompt, self._params, repeat)
                self._save(call, {asked: answer})
                first = first if repeat else answer

    def _save_failure(self, call: Call, prompt: Prompt, error: CallError) -> None:
        self._save(call, {prompt: to_failure(error, self._params)})
        self._served.check()

    def _request(
        self, images: Sequence[Upload], prompt: Prompt, params: ChatParams, cache: CachePoints = None
    ) -> Request:
        cost = estimate_tokens(self._model, prompt.system + prompt.text, len(images), self._run.settings.max_tokens)
        return Request(partial(self._chat.reply, images, as_sent(prompt, params), params, cache), cost)

    def _reply(self, call: Call, images: Sequence[Upload], prompt: Prompt) -> Generator[Request, ChatReply, ChatReply]:
        """Get a reply from the model that answered the probe. One from any other is paid for, and dropped."""
        for _ in range(self._run.tries):
            if not self._served.worth_asking(call.images):
                break
            points = self._marks.points(call)
            try:
                reply = yield self._request(images, prompt, self._params, points)
            except CallError as error:
                if points is None or not self._marks.drop_after(error):
                    raise
                reply = yield self._request(images, prompt, self._params)
            if self._served.accepts(call.images, reply, self._params):
                return reply
        raise CallError(self._served.problem)

    def _uploads(self, digests: tuple[str, ...]) -> Sequence[Upload]:
        if not isinstance(self._chat, CustomChat):
            return [self._run.uploads.get(digest, self._params.lossless_side) for digest in digests]
        if digests != self._decoded[0]:
            self._decoded = (digests, [EncodedImage(self._run.workspace.images.load(digest)) for digest in digests])
        return self._decoded[1]
