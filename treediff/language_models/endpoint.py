"""A language model behind an OpenAI-compatible HTTP endpoint."""

import json
import os
import urllib.error
import urllib.request
from collections.abc import Sequence
from dataclasses import dataclass
from http.client import HTTPException
from typing import Any
from urllib.parse import urldefrag

from treediff.language_models.files import ModelError, summarize_error

API_KEY_VARIABLE = "TREEDIFF_API_KEY"
_MAX_RESPONSE_BYTES = 1 << 22


@dataclass(frozen=True)
class Endpoint:
    """`url` is the API's base and then the model's name: "http://localhost:11434/v1#qwen3"."""

    url: str
    timeout: float = 60  # seconds

    def _request(self, path: str, body: dict[str, Any] | None = None) -> Any:
        url = urldefrag(self.url).url.rstrip("/").removesuffix("/chat/completions") + path
        content = None if body is None else json.dumps(body).encode()
        try:
            request = urllib.request.Request(url, content, {"Content-Type": "application/json"})
            if key := os.environ.get(API_KEY_VARIABLE):
                request.add_unredirected_header("Authorization", f"Bearer {key}")
            with urllib.request.urlopen(request, timeout=self.timeout) as response:
                return json.loads(response.read(_MAX_RESPONSE_BYTES))
        except urllib.error.HTTPError as error:
            with error:
                detail = " ".join(error.read(200).decode(errors="replace").split())
            raise ModelError(f"{url} returned HTTP {error.code}: {detail}") from None
        except json.JSONDecodeError:
            raise ModelError(f"{url} did not return JSON") from None
        except (OSError, HTTPException, ValueError) as error:
            cause = getattr(error, "reason", error)
            if isinstance(cause, TimeoutError):
                raise ModelError(f"{url} timed out after {self.timeout:g} seconds") from None
            raise ModelError(f"cannot reach {url}: {summarize_error(cause)}") from None

    def sample_replies(self, system: str, user: str, count: int) -> list[str]:
        """Up to `count` replies. Without a name in the URL, the first listed model answers."""
        messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
        try:
            name = urldefrag(self.url).fragment or self._request("/models")["data"][0]["id"]
            body = {"model": name, "messages": messages, "n": count}
            choices = self._request("/chat/completions", body)["choices"]
            return [choice["message"]["content"].strip() for choice in choices]
        except (LookupError, TypeError, AttributeError):
            raise ModelError(f"{self.url} did not return an OpenAI-compatible reply") from None

    def complete_lines(
        self, prefix: str, context: str, prompts: Sequence[str], max_tokens: int
    ) -> list[str]:
        """The continuation of `prefix`, `context` and each of `prompts`, to the line end."""
        system = f"Reply with only the rest of the last line, in at most {max_tokens} tokens."
        replies = (
            "\n".join(self.sample_replies(system, prefix + context + text, 1)) for text in prompts
        )
        return [reply.split("\n")[0] for reply in replies]
