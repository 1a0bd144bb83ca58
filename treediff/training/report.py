"""A run's progress bar, its metrics in JSON Lines, and its optional wandb log."""

import json
import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from treediff.atomic_write import write_atomic
from treediff.extras import require_extra
from treediff.training.recipe import Recipe
from treediff.training.run_directory import METRICS_FILE, TrainState
from treediff.training.validation import ValidationSample

WANDB_MODES = ("off", "offline", "online")


def _measure_peak_memory() -> dict[str, float]:
    if sys.platform == "win32":
        return {}
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {"peak_memory_mb": peak / (2**20 if sys.platform == "darwin" else 2**10)}


class Report:
    def __init__(self, directory: Path, recipe: Recipe, state: TrainState, wandb_mode: str) -> None:
        self.path, self.state = directory / METRICS_FILE, state
        self.batch_size = recipe.optimiser.batch * int(os.environ.get("WORLD_SIZE", 1))
        self.logged_seconds, self.logged_wait_seconds = state.seconds, 0.0
        if self.path.exists():  # drop what was logged after the save that this run resumes from
            lines = self.path.read_text().splitlines(keepends=True)
            complete_lines = (line for line in lines if line.endswith("}\n"))
            kept = (line for line in complete_lines if json.loads(line)["step"] <= state.step)
            write_atomic(self.path, "".join(kept).encode())
        self.wandb = None
        if wandb_mode != "off":
            self.wandb = _open_wandb(directory, recipe, state, wandb_mode)
        columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn()
        self.bar = Progress(
            *columns, TimeRemainingColumn(), console=Console(stderr=True), refresh_per_second=2
        )
        self.task = self.bar.add_task("starting", total=1)
        self.bar.start()

    def _append_metrics(self, metrics: dict[str, float]) -> None:
        line = {"step": self.state.step} | {key: round(value, 5) for key, value in metrics.items()}
        with self.path.open("a") as file:
            file.write(json.dumps(line) + "\n")
        if self.wandb:
            self.wandb.log(line)

    def log_training(
        self, progress: float, losses: list[dict[str, torch.Tensor]], wait_seconds: float
    ) -> None:
        """`losses` has one entry a step since the last call. `wait_seconds` is cumulative."""
        means = {
            name: float(torch.stack([step_losses[name] for step_losses in losses]).mean())
            for name in losses[0]
        }
        seconds = self.state.seconds - self.logged_seconds
        loss, rate = sum(means.values()), len(losses) * self.batch_size / seconds
        data_share = (wait_seconds - self.logged_wait_seconds) / seconds
        self.logged_seconds, self.logged_wait_seconds = self.state.seconds, wait_seconds
        speed = {"examples_per_s": rate, "data_share": data_share}
        self._append_metrics({"loss": loss} | means | speed | _measure_peak_memory())
        text = f"step {self.state.step}  loss {loss:.3f}  {rate:.0f} examples/s"
        self.bar.update(self.task, completed=progress, description=text)

    def log_validation(self, metrics: dict[str, float], samples: list[ValidationSample]) -> None:
        self._append_metrics(metrics)
        message = f"step {self.state.step}: solves {metrics['solved']:.0%} of held-out pictures"
        self.bar.console.print(message)
        if self.wandb:
            import wandb

            images = [wandb.Image(image, caption=text) for image, text in samples]
            self.wandb.log({"step": self.state.step, "examples": images})

    def close(self) -> None:
        self.bar.stop()
        if self.wandb:
            self.wandb.finish()


def _open_wandb(directory: Path, recipe: Recipe, state: TrainState, mode: Any) -> Any:
    require_extra("wandb", "logging to wandb")
    import wandb

    run = wandb.init(
        project="treediff", dir=directory, id=state.wandb_id, resume="allow", mode=mode,
        config=asdict(recipe),
    )  # fmt: skip
    run.define_metric("*", step_metric="step")  # wandb's own step cannot decrease after a resume
    state.wandb_id = run.id
    return run
