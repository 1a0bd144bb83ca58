"""The policy and value networks: their inputs, their checkpoint files, and sampling from them."""

import os

# ONNX Runtime sends telemetry from the moment that it is imported, unless this is set.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
