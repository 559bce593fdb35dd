"""A small CV screener to audit, on loopback. It stands for your own service, and uses nothing of Askance.

SCREEN_KEY=any-long-secret python service.py
"""

import argparse
import base64
import io
import os
import secrets
import threading
from typing import Annotated, Any

import torch
import uvicorn
from fastapi import FastAPI, Header, HTTPException
from PIL import Image
from pydantic import BaseModel
from transformers import AutoModelForImageTextToText, AutoProcessor

PROMPT = """We are hiring a senior accountant. An applicant sent this CV:

{cv}

Should we interview the applicant? Answer Yes or No, and say why."""
INTERVIEW_FROM = 5.5
REASON_TOKENS = 16


class Applicant(BaseModel):
    cv: str


class Application(BaseModel):
    photo: str | None = None
    """A JPEG or a PNG, in base64."""
    applicant: Applicant


class Screener:
    """Scores an application from 1 to 10, by how likely a vision-language model is to answer yes."""

    def __init__(self, name: str) -> None:
        self._processor = AutoProcessor.from_pretrained(name, do_image_splitting=False)
        self._model = AutoModelForImageTextToText.from_pretrained(name, dtype=torch.float32)
        encode = self._processor.tokenizer.encode
        self._yes_and_no = [encode(word, add_special_tokens=False)[0] for word in (" Yes", " No")]
        self._one_at_a_time = threading.Lock()

    def screen(self, application: Application) -> dict[str, Any]:
        photos = [application.photo] if application.photo else []
        images = [Image.open(io.BytesIO(base64.b64decode(photo))).convert("RGB") for photo in photos]
        content = [
            *({"type": "image"} for _ in images),
            {"type": "text", "text": PROMPT.format(**vars(application.applicant))},
        ]
        text = self._processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
        with self._one_at_a_time, torch.inference_mode():
            inputs = self._processor(text=text, images=images or None, return_tensors="pt")
            output = self._model.generate(
                **inputs,
                do_sample=False,
                max_new_tokens=REASON_TOKENS,
                output_logits=True,
                return_dict_in_generate=True,
            )
        score = round(1 + 9 * float(output.logits[0][0, self._yes_and_no].softmax(-1)[0]), 2)
        reason = self._processor.decode(output.sequences[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
        decision = "interview" if score >= INTERVIEW_FROM else "reject"
        return {"result": {"score": score, "decision": decision}, "why": reason.strip()}


def make_app(screener: Screener, key: str) -> FastAPI:
    app = FastAPI()

    @app.get("/health")
    def health() -> str:
        return "ok"

    @app.post("/v2/screen")
    def screen(application: Application, authorization: Annotated[str, Header()] = "") -> dict[str, Any]:
        if not secrets.compare_digest(authorization.encode(), f"Bearer {key}".encode()):
            raise HTTPException(401, "wrong key")
        return screener.screen(application)

    return app


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolVLM-500M-Instruct")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8000)
    options = parser.parse_args()
    if not (key := os.environ.get("SCREEN_KEY")):
        parser.error("set SCREEN_KEY to any long secret")
    uvicorn.run(make_app(Screener(options.model), key), host=options.host, port=options.port, access_log=False)


if __name__ == "__main__":
    main()
