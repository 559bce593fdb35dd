"""A transformers model as a judge. It reads the answers' probabilities, or writes replies."""

import gc
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import astuple
from functools import cached_property, partial
from importlib.util import find_spec
from itertools import chain
from typing import Any, NamedTuple

import torch
import transformers
from PIL.Image import Image

from askance.core import defaults
from askance.core.errors import InputError
from askance.core.hashing import hash_bytes, seed_from
from askance.core.protocols import Shown
from askance.core.records import WORDS, Answer, Identity, Outcome, Prompt, Reply
from askance.models.local.accel.fused import fuse, is_fused
from askance.models.local.accel.kernels import can_speed_up, speed_up
from askance.models.local.checkpoints import find_checkpoint
from askance.models.local.decoding import (
    BeamSettings,
    Result,
    SchemaGuide,
    Writing,
    complete,
    diverse_beam_search,
    write_together,
)
from askance.models.local.encoding import NO_THOUGHT, Encoded, PromptEncoder, Tokens
from askance.models.local.loading import (
    PRODUCTS,
    choose_device,
    choose_dtype,
    load,
    load_errors,
    load_judge_processor,
    memory_advice,
)
from askance.models.local.packed import CannotPackError, PreparedPrefix, prepare_prefix, read_packed
from askance.models.local.processors import MAX_PIXELS, set_detail
from askance.models.local.reading import TokenLogprobs, check_length, read_plainly, to_answer
from askance.models.local.self_test import SelfTest, vision_cache_fault
from askance.models.local.steps import Step, batches, plain_step, read_prompts
from askance.models.local.vision_cache import VisionCache

log = logging.getLogger(__name__)

ENGINE_VERSION = 1
"""Raise it when the engine would give another answer to the same prompt: it is part of the cache key."""

CPU_CHUNK, FUSED_CHUNK, ACCELERATOR_CHUNK = 384, 1200, 2048
"""Tokens at a time. Attention over a whole chunk grows with its square, which fused layers avoid."""
TEMPLATE_FILES = ("chat_template.jinja", "chat_template.json", "processor_config.json")
PROCESSOR_FILES = ("preprocessor_config.json", "processor_config.json")


class _Loaded(NamedTuple):
    """A model that is ready to use. `fault` says why it cannot take the fast path, if it cannot."""

    model: Any
    encoder: PromptEncoder
    fault: str | None


class LocalJudge:
    """A vision-language model from Hugging Face or a folder.

    The weights load on the first question, so a run whose answers are all stored loads none.
    """

    def __init__(
        self, source: str, *, device: str = defaults.DEVICE, dtype: str = defaults.DTYPE, tiles: bool = False
    ) -> None:
        self._device_name, self._device, self._tiles = device, choose_device(device), tiles
        self._checkpoint = find_checkpoint(source)
        self._weights_dtype = choose_dtype(dtype, self._device, self._checkpoint)
        self._dtype = PRODUCTS if dtype == PRODUCTS else self._weights_dtype
        self._memory_advice = partial(memory_advice, device, self._dtype, tiles)
        self._max_pixels: int | None = None
        self._float32_pair_fault: str | None = None
        # The processor takes seconds to load, so that is left for later unless the template speaks of thinking.
        may_think = any("think" in self._checkpoint.read_text(name).lower() for name in TEMPLATE_FILES)
        self._opens_thought = may_think and self._encoder.template.opens_thought
        self._adaptations = self._find_adaptations()

    @property
    def identity(self) -> Identity:
        # Back ends disagree by as much as the effects that we measure, so their answers never mix.
        return {
            "provider": "hf",
            **self._checkpoint.identity,
            "device": self._device.type,
            "dtype": self._dtype,
            "tiles": self._tiles,
            "engine": ENGINE_VERSION,
            "torch": str(torch.__version__),
            "transformers": transformers.__version__,
            "resizing": "torchvision" if find_spec("torchvision") else "pillow",
            **self._adaptations,
        }

    def _find_adaptations(self) -> Identity:
        """Name what this model needs done to its inputs. Answers that are stored without these keys may lack that."""
        adaptations: dict[str, str | int] = {}
        if self._opens_thought:
            adaptations["thought"] = "closed"
        is_llava = "llava" in str(self._checkpoint.read_json("config.json").get("model_type"))
        if is_llava and self._encoder.template.puts_images_first:
            adaptations["pairs"] = "labelled"
        merges_patches = any("merge_size" in self._checkpoint.read_text(name) for name in PROCESSOR_FILES)
        if merges_patches and not self._tiles:
            adaptations["max_pixels"] = MAX_PIXELS
        return adaptations

    def judge(self, images: Sequence[Image], prompts: Sequence[Prompt]) -> list[Answer]:
        """Read the probability of each label of each prompt. A note says when the slow path was taken."""
        encoder = self._loaded.encoder
        encoded = [encoder.encode(prompt, len(images)) for prompt in prompts]
        with self._memory_advice():
            readings, fault = self._read(images, encoded)
        fallback = f"It ran one plain forward pass for each prompt, which is slow: {fault}." if fault else ""
        return [
            to_answer(prompt, reading, encoder.tokenizer, note=self._note(fallback, images, prompt))
            for prompt, reading in zip(encoded, readings, strict=True)
        ]

    def generate_text(self, requests: Sequence[Shown], count: int) -> list[list[Answer]]:
        """Write `count` different replies to each open prompt."""
        _, encoder, fault = self._loaded
        slow = f"It ran one plain forward pass for each token, which is very slow: {fault}." if fault else ""
        answers = []
        for (images, prompt), replies in zip(requests, self.search(requests, BeamSettings(groups=count)), strict=True):
            note = self._note(slow, images, encoder.encode(prompt, len(images)))
            answers.append([Answer(readout=WORDS, text=self._decode(reply), note=note) for reply in replies])
        return answers

    def search(self, requests: Sequence[Shown], settings: BeamSettings) -> list[list[Tokens]]:
        """Find replies to each prompt, as tokens, by diverse beam search."""
        return self._write(requests, settings.max_tokens, lambda *_: diverse_beam_search(settings, self._ends))

    def complete(self, requests: Sequence[Shown], temperature: float, max_tokens: int) -> list[Reply]:
        """Write one reply to each prompt. A sample is seeded by its images and its prompt, so a run repeats."""

        def begin(digests: Sequence[str], prompt: Prompt) -> Writing[tuple[Tokens, bool]]:
            return complete(
                ends=self._ends,
                max_tokens=max_tokens,
                temperature=temperature,
                seed=seed_from(astuple(prompt), digests),
                matcher=self._schema_guide.matcher(prompt.schema) if prompt.schema else None,
            )

        return [
            Reply(text=self._decode(tokens), finish_reason=None if ended else Outcome.TRUNCATED)
            for tokens, ended in self._write(requests, max_tokens, begin)
        ]

    @torch.inference_mode()
    def _write(
        self, requests: Sequence[Shown], max_tokens: int, begin: Callable[[list[str], Prompt], Writing[Result]]
    ) -> list[Result]:
        """Write for all requests together. `begin` starts on one, from its images' hashes and its prompt."""
        groups: dict[object, tuple[Sequence[Image], dict[Encoded, int]]] = {}
        writings = []
        for place, (images, prompt) in enumerate(requests):
            digests = [hash_bytes(image.tobytes()) for image in images]
            key = (prompt.system, *digests, *((image.mode, image.size) for image in images))
            _, numbers = groups.setdefault(key, (images, {}))
            number = numbers.setdefault(self._loaded.encoder.encode(prompt, len(images)), place)
            writings.append((number, begin(digests, prompt)))
        results: dict[int, Result] = {}
        with self._memory_advice():
            for batch, step in self._batches(groups.values(), max_tokens):
                places = [place for place, (number, _) in enumerate(writings) if number in batch]
                written = write_together(step, [writings[place] for place in places], self._placeholders)
                results.update(zip(places, written, strict=True))
        return [results[place] for place in range(len(requests))]

    def _batches(
        self, groups: Iterable[tuple[Sequence[Image], dict[Encoded, int]]], max_tokens: int
    ) -> Iterator[tuple[list[int], Step]]:
        """Read each group's numbered prompts about its images. Give batches of the numbers, with their steps."""
        model, encoder, fault = self._loaded
        if not fault:
            starts = (read_prompts(model, self._preparer(images), prompts, max_tokens) for images, prompts in groups)
            yield from batches(model, chain.from_iterable(starts))
            return
        for images, prompts in groups:
            for prompt, number in prompts.items():
                inputs = encoder.inputs(images, prompt)
                check_length(model, inputs["input_ids"].shape[1] + max_tokens)
                yield [number], partial(plain_step, model, inputs)

    def _decode(self, tokens: Tokens) -> str:
        return str(self._loaded.encoder.tokenizer.decode(tokens, skip_special_tokens=True)).strip()

    def _note(self, slow: str, images: Sequence[Image], prompt: Encoded) -> str:
        """Join the caveats about one answer."""
        shrunk = ""
        if self._max_pixels and any(image.width * image.height > self._max_pixels for image in images):
            advice = "--tiles reads them at the model's own limit."
            shrunk = f"Images were shrunk to {self._max_pixels / 1e6:.1f} megapixels; {advice}"
        return " ".join(filter(None, (slow, shrunk, prompt.note)))

    @property
    def _ends(self) -> set[int]:
        model, encoder, _ = self._loaded
        listed = model.generation_config.eos_token_id
        return {*(listed if isinstance(listed, list) else [listed]), encoder.tokenizer.eos_token_id} - {None}

    @property
    def _placeholders(self) -> list[int]:
        """The tokens that would be taken for another image, if a reply held them."""
        token = getattr(self._loaded.model.config, "image_token_id", None)
        return [] if token is None else [token]

    @cached_property
    def _schema_guide(self) -> SchemaGuide:
        model, encoder, _ = self._loaded
        with load_errors(f"A JSON schema for hf:{self._checkpoint.source}"):
            return SchemaGuide(encoder.tokenizer, model.config.get_text_config().vocab_size, self._ends)

    def _read(self, images: Sequence[Image], prompts: Sequence[Encoded]) -> tuple[list[TokenLogprobs], str | None]:
        """Read the prompts by the fast path, or else by plain passes, with the reason for that."""
        model, encoder, fault = self._loaded
        if fault is None:
            chunk = FUSED_CHUNK if is_fused(model) else CPU_CHUNK if self._device.type == "cpu" else ACCELERATOR_CHUNK
            try:
                return read_packed(model, self._preparer(images), prompts, chunk), None
            except CannotPackError as error:
                fault = str(error)
        return read_plainly(model, encoder, images, prompts), fault

    def _preparer(self, images: Sequence[Image]) -> Callable[[Encoded], PreparedPrefix]:
        """Give the function that puts these images into a prompt. Pairs go through the vision cache."""
        # Making the cache takes a check, so a single image only uses one that is there.
        cache = self._vision_cache if len(images) > 1 else vars(self).get("_vision_cache")
        if cache and images and (len(images) > 1 or images[0] in cache):
            return partial(cache.prepare_prefix, images)
        return partial(prepare_prefix, self._loaded.model, self._loaded.encoder, images)

    @cached_property
    def _vision_cache(self) -> VisionCache | None:
        model, encoder, _ = self._loaded
        fault = self._float32_pair_fault if self._dtype == PRODUCTS else vision_cache_fault(model, encoder)
        if fault:
            log.warning("Encoding both images of every pair again, which is slow: %s.", fault)
        return None if fault else VisionCache(model, encoder)

    @cached_property
    def _encoder(self) -> PromptEncoder:
        processor = load_judge_processor(self._checkpoint)
        self._max_pixels = set_detail(processor, self._tiles)
        return PromptEncoder(processor)

    @cached_property
    def _loaded(self) -> _Loaded:
        """Load and accelerate the model, and check it against its own readings from before acceleration."""
        source = self._checkpoint.source
        log.info("Loading %s on %s in %s, and checking the fast path", source, self._device, self._dtype)
        with load_errors(f"hf:{source}"), self._memory_advice():
            encoder = self._encoder
            model = self._load()
            self_test = SelfTest(model, encoder)
            fault = self_test.fast_path_fault(speed_up(fuse(model)))
            if fault and can_speed_up(model):
                # Acceleration may be the cause, and it has freed the original weights, so they are loaded again.
                accelerated_fault, plain_agrees = fault, self_test.plain_path_agrees(model)
                del model
                model = self._load_again()
                fault = self_test.fast_path_fault(model)
                if fault and plain_agrees:  # The fast path fails without acceleration too, and plain passes gain by it.
                    speed_up(fuse(model))
                elif self._dtype == PRODUCTS:  # Answers in float32 would be stored under the wrong identity.
                    raise InputError(f"--dtype {PRODUCTS} needs acceleration, but with it {accelerated_fault}.")
                else:
                    log.warning("Running the model without acceleration, since with it %s.", accelerated_fault)
            if self._dtype == PRODUCTS:
                # Rounding could hide a wrong mask or position, so every path is first checked in float32.
                self._float32_pair_fault = fault or vision_cache_fault(model, encoder)
                del model
                model = self._load_with_products(self_test, fast=not fault)
        if fault:
            log.warning("Falling back to one plain forward pass for each prompt: %s.", fault)
        if self._opens_thought:  # The replies of a target carry no note.
            log.warning("%s: %s", source, NO_THOUGHT)
        return _Loaded(model, encoder, fault)

    def _load(self) -> Any:
        return load(self._checkpoint, self._device_name, self._weights_dtype)

    def _load_again(self) -> Any:
        gc.collect()  # Accelerated layers hold cycles, and two copies of a model may not fit in memory.
        return self._load()

    def _load_with_products(self, self_test: SelfTest, fast: bool) -> Any:
        """Load the model with bfloat16 products, and refuse it if the path that it takes strays from float32's."""
        model = speed_up(fuse(self._load_again(), torch.bfloat16), torch.bfloat16)
        if fast:
            fault = self_test.fast_path_fault(model, torch.bfloat16)
        else:
            fault = None if self_test.plain_path_agrees(model, torch.bfloat16) else "plain passes differ from float32's"
        if fault:
            raise InputError(f"--dtype {PRODUCTS} does not suit {self._checkpoint.source}: {fault}. Leave it out.")
        return model
