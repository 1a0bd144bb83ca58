"""Pretrained language models: local ones with access to logits, and HTTP endpoints."""

import os

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read when onnxruntime is imported
