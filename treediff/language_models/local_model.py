"""The interface of a local causal language model, which decodes a tree of tokens."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

ROOT = -1


class TokenTree(ABC):
    """The continuations of one prompt. A token attends to the prompt and to its ancestors.

    Samples that start alike therefore share their computation, and all others share a batch.
    """

    def __init__(self, prompt_length: int) -> None:
        self.prompt_length = prompt_length
        self._ancestors: list[list[int]] = []

    def __len__(self) -> int:
        return len(self._ancestors)

    def extend(self, branches: Sequence[tuple[int, Sequence[int]]]) -> list[tuple[int, NDArray]]:
        """Append each (parent node or ROOT, tokens).

        Returns the last node of each branch, with its next-token logits, float32[vocabulary].
        """
        start, last_nodes = len(self), []
        for parent, tokens in branches:
            for _ in tokens:
                ancestors = [] if parent == ROOT else self._ancestors[parent]
                parent = len(self)
                self._ancestors.append([*ancestors, parent])
            last_nodes.append(parent)
        visible = np.zeros((len(self) - start, len(self)), bool)
        for row, ancestors in zip(visible, self._ancestors[start:], strict=True):
            row[ancestors] = True
        logits = self._compute_logits(
            np.array([token for _, tokens in branches for token in tokens], np.int64),
            self.prompt_length + visible.sum(axis=1) - 1,
            visible,
            np.array(last_nodes, np.int64) - start,
        )
        return list(zip(last_nodes, logits, strict=True))

    @abstractmethod
    def _compute_logits(
        self, tokens: NDArray, positions: NDArray, visible: NDArray, output_indices: NDArray
    ) -> NDArray[np.float32]:
        """`tokens` and `positions` are int64[n], and `visible` is bool[n, nodes of the tree]."""


class LocalModel(ABC):
    def __init__(self, directory: Path) -> None:
        self.tokenizer = Tokenizer.from_file(str(directory / "tokenizer.json"))
        self.tokenizer.encode_special_tokens = True  # "<|im_end|>" in a user's text stays text

    def encode(self, text: str, *, is_start: bool = False) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=is_start).ids

    def start_tree(self, prefix: str, prompt: str) -> tuple[TokenTree, int]:
        """The tree after `prefix` and `prompt`, and the prompt's last token, which is its root.

        The keys and values of `prefix` are cached.
        """
        *tokens, last_token = self.encode(prompt)
        return self._create_tree(self.encode(prefix, is_start=True), tokens), last_token

    @abstractmethod
    def _create_tree(self, prefix: list[int], prompt: list[int]) -> TokenTree: ...

    def complete_lines(
        self, prefix: str, context: str, prompts: Sequence[str], max_tokens: int
    ) -> list[str]:
        """The greedy continuation of `prefix`, `context` and each of `prompts`, to the line end."""
        tree = self._create_tree(self.encode(prefix, is_start=True), self.encode(context))
        branches = {index: (ROOT, self.encode(prompt)) for index, prompt in enumerate(prompts)}
        outputs: list[list[int]] = [[] for _ in prompts]
        while branches:
            results = zip(branches, tree.extend(list(branches.values())), strict=True)
            branches = {}
            for index, (node, logits) in results:
                outputs[index].append(token := int(logits.argmax()))
                text = self.tokenizer.decode([token])  # empty for an end-of-text token
                if text and "\n" not in text and len(outputs[index]) < max_tokens:
                    branches[index] = node, [token]
        return [self.tokenizer.decode(tokens).split("\n")[0].strip() for tokens in outputs]
