"""The other ways to do what the local engine does, and the arithmetic that none can do without."""

import base64
import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import httpx2
import torch
from PIL.Image import Image
from transformers import AutoModelForImageTextToText, AutoModelForSequenceClassification, AutoProcessor, AutoTokenizer

from askance import Prompt
from askance.files.images import to_png
from askance.models.local.accel.kernels import PackedLinear
from askance.models.local.packed import build_trie


class Plain:
    """transformers alone, sharing no code with the engine."""

    def __init__(self, name: str) -> None:
        self.processor = AutoProcessor.from_pretrained(name, do_image_splitting=False)
        self.model = AutoModelForImageTextToText.from_pretrained(name, dtype=torch.float32)

    def inputs(self, images: Sequence[Image], prompt: Prompt, prefill: bool = True) -> dict[str, torch.Tensor]:
        shown = [{"type": "image"}]
        if len(images) == 2:
            shown = [{"type": "text", "text": "Image 1:"}, *shown, {"type": "text", "text": "Image 2:"}, *shown]
        turn = {"role": "user", "content": [*shown, {"type": "text", "text": prompt.text}]}
        text = self.processor.apply_chat_template([turn], add_generation_prompt=True) + f" {prompt.prefill}" * prefill
        return self.processor(images=[list(images)], text=[text], return_tensors="pt")

    @torch.inference_mode()
    def probabilities(self, images: Sequence[Image], prompt: Prompt) -> list[float]:
        following = self.model(**self.inputs(images, prompt), logits_to_keep=1).logits[0, -1].softmax(-1)
        encode = self.processor.tokenizer.encode
        forms = [{gap + form for gap in ("", " ") for form in (label, label.upper())} for label in prompt.labels]
        return [sum(following[ids].item() for ids in map(encode, one) if len(ids) == 1) for one in forms]

    @torch.inference_mode()
    def generate(self, images: Sequence[Image], prompt: Prompt, **settings: Any) -> list[list[int]]:
        inputs = self.inputs(images, prompt, prefill=False)
        return self.model.generate(**inputs, **settings)[:, inputs["input_ids"].shape[1] :].tolist()

    def arithmetic(self, image: Image, prompts: Sequence[Prompt]) -> tuple[float, int, int]:
        """The operations in all matrix products, if the image and every shared token are computed once.

        Then the tokens of all prompts, and the distinct ones.
        """

        def weights(module: torch.nn.Module) -> int:
            return sum(
                one.weight.numel() for one in module.modules() if isinstance(one, torch.nn.Linear | torch.nn.Conv2d)
            )

        sequences = [tuple(self.inputs([image], prompt)["input_ids"][0].tolist()) for prompt in prompts]
        trie, parts, config = build_trie(sequences), self.model.model, self.model.config
        sight, text = config.vision_config, config.text_config
        patches = (sight.image_size // sight.patch_size) ** 2
        products = (
            patches * weights(parts.vision_model),
            2 * patches**2 * sight.hidden_size * sight.num_hidden_layers,
            sequences[0].count(config.image_token_id) * weights(parts.connector),
            len(trie.tokens) * weights(parts.text_model),
            2 * int((trie.depths + 1).sum()) * text.hidden_size * text.num_hidden_layers,
            len(prompts) * weights(self.model.lm_head),
        )
        return 2 * sum(products), sum(map(len, sequences)), len(trie.tokens)


def plain_entailer(name: str) -> Callable[[Sequence[tuple[str, str]]], list[list[float]]]:
    """Give a function that reads each pair's logits of entailment and contradiction, by a pass of its own."""
    model = AutoModelForSequenceClassification.from_pretrained(name, dtype=torch.float32).requires_grad_(False)
    tokenizer, labels = AutoTokenizer.from_pretrained(name), model.config.label2id
    columns = [labels["entailment"], labels["contradiction"]]
    return lambda pairs: [model(**tokenizer(*pair, return_tensors="pt")).logits[0, columns].tolist() for pair in pairs]


@torch.inference_mode()
def throughput() -> float:
    """Operations a second in a large float32 product, by the better of torch's two libraries at its best."""
    weight, x, fastest = torch.randn(768, 3072), torch.randn(1024, 3072), math.inf
    for multiply in (lambda x: x @ weight.T, PackedLinear(weight)) * 10:
        started = time.perf_counter()
        multiply(x)
        fastest = min(fastest, time.perf_counter() - started)
    return 2 * len(x) * weight.numel() / fastest


class Llama:
    """llama-server, by its chat interface."""

    def __init__(self, url: str) -> None:
        self._client = httpx2.Client(base_url=url, timeout=600, trust_env=False)

    def probabilities(self, image: Image, prompts: Sequence[Prompt]) -> list[list[float]]:
        """Ask with the prompt cache on, in sorted order, so that each prompt shares the most with the last."""
        picture, found = _picture(image), {}
        for prompt in sorted(prompts, key=lambda one: one.text):
            reply = self._chat(picture, prompt, max_tokens=1, logprobs=True, top_logprobs=10, cache_prompt=True)
            tokens = reply["choices"][0]["logprobs"]["content"][0]["top_logprobs"]
            found[prompt] = [
                sum(math.exp(one["logprob"]) for one in tokens if one["token"].strip().lower() == label)
                for label in prompt.labels
            ]
        return [found[prompt] for prompt in prompts]

    def write(self, images: Sequence[Image], prompt: Prompt, tokens: int, slots: int) -> None:
        """Have so many tokens written about each image, with every slot kept busy."""

        def one(image: Image) -> None:
            settings = {"max_tokens": tokens, "temperature": 0, "ignore_eos": True, "cache_prompt": False}
            assert self._chat(_picture(image), prompt, **settings)["usage"]["completion_tokens"] == tokens

        with ThreadPoolExecutor(slots) as pool:
            list(pool.map(one, images))

    def _chat(self, picture: str, prompt: Prompt, **settings: object) -> Any:
        content = [{"type": "image_url", "image_url": {"url": picture}}, {"type": "text", "text": prompt.text}]
        turns: list[object] = [{"role": "user", "content": content}]
        if prompt.prefill:
            turns.append({"role": "assistant", "content": prompt.prefill})
        return self._client.post("/chat/completions", json={"messages": turns, **settings}).raise_for_status().json()


def _picture(image: Image) -> str:
    return f"data:image/png;base64,{base64.b64encode(to_png(image)).decode()}"
