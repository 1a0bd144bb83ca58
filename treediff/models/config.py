"""The settings of a network. Checkpoints store them under these field names."""

from dataclasses import dataclass

from treediff.errors import UsageError
from treediff.settings import bounded_field

SMALL_ENCODER = "small"
ENCODERS = (SMALL_ENCODER, "nf_resnet26", "nf_resnet50", "nf_resnet101")
EDITS, PROGRAMS, SHAPES = OUTPUT_KINDS = "edits", "programs", "shapes"


@dataclass(frozen=True, kw_only=True)
class ModelConfig:
    encoder: str = SMALL_ENCODER  # or one of timm's NF-ResNets, which must be pooled
    # The small encoder's channels at three scales, finest first, and its blocks at the last two.
    channels: tuple[int, ...] = bounded_field((48, 64, 96), 8, 1024)
    depths: tuple[int, ...] = bounded_field((2, 1), 1, 16)
    width: int = bounded_field(96, 8, 2048)
    layers: int = bounded_field(2, 1, 32)
    heads: int = bounded_field(4, 1, 64)
    expansion: int = bounded_field(2, 1, 8)  # of each layer's MLP
    window: int = bounded_field(15, 0, 31)  # side, in cells, of the patch that an edit sees
    subdivisions: int = bounded_field(1, 1, 8)  # value symbols for each step of a field's lattice
    mutation_size: int = bounded_field(2, 1, 8)  # σ: primitives in a mutation or an edit, at most
    pointing: bool = True  # an edit starts with <AT cell>
    keep: bool = True  # an edit may wrap a subtree with <KEEP>, or lift a child
    pooled: bool = False  # one image vector replaces the visual prefix
    sees_current: bool = True  # the input includes the current program's image
    three_images: bool = False  # target, current and |difference|, not target and difference
    value_sees_program: bool = True  # if false, the value depends on the two images alone
    places: bool = True  # in a layout language, edits give absolute positions and not offsets
    writes: str = EDITS  # the baselines write whole programs, or one more shape

    def __post_init__(self) -> None:
        if self.encoder not in ENCODERS:
            choices = ", ".join(ENCODERS)
            raise UsageError(f"model.encoder must be one of {choices}, got {self.encoder!r}")
        if self.encoder != SMALL_ENCODER and (self.pointing or not self.pooled):
            raise UsageError(f"{self.encoder} needs model.pooled = true and model.pointing = false")
        if self.width % self.heads:
            raise UsageError(
                f"model.width must be a multiple of model.heads, got {self.width} and {self.heads}"
            )
        if self.writes not in OUTPUT_KINDS:
            choices = ", ".join(OUTPUT_KINDS)
            raise UsageError(f"model.writes must be one of {choices}, got {self.writes!r}")
        if self.writes == PROGRAMS and (self.pointing or self.places):
            raise UsageError("whole programs need model.pointing = false and model.places = false")
        if self.writes == SHAPES and not self.keep:
            raise UsageError("adding one shape at a time needs model.keep = true")
