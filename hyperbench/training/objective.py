"""What plugs into the training loop: an objective and its settings."""

from typing import Any

from pydantic import Field
from torch import Tensor, nn

from hyperbench.nn.encoders import Encoder
from hyperbench.nn.part import Part
from hyperbench.support.settings import Settings
from hyperbench.training.adam import Adam


class Config(Settings):
    """The settings of every trained method."""

    epochs: int = Field(100, ge=1, description="Passes over the partitions.")
    lr: float = Field(0.001, gt=0, description="Adam's learning rate.")
    weight_decay: float = Field(1e-6, ge=0, description="Adam's weight decay.")
    width: int = Field(128, ge=1, le=8192, description="Of the layers and the embeddings.")
    layers: int = Field(2, ge=1, le=64, description="Of the encoder.")
    dropout: float = Field(0.0, ge=0, lt=1, description="Between the layers.")
    partitions: int | None = Field(
        None, ge=1, description="Default: from the dataset's size and `memory_gb`."
    )
    mix: int = Field(
        1, ge=1, le=1024, description="Above 1, a step is a fresh union of this many smaller partitions."
    )
    overlap: float = Field(0.0, ge=0, le=16, description="Outside nodes lent to a partition, per own node.")
    memory_gb: float = Field(4.0, gt=0, description="What one step on one partition may take.")
    published: bool = Field(False, description="Start from the authors' settings, not the search's winner.")


class ViewConfig(Config):
    """For objectives that compare two thinned views."""

    drop_features: float = Field(0.3, ge=0, lt=1, description="Share of feature columns zeroed in a view.")
    drop: float = Field(0.3, ge=0, lt=1, description="Share of incidences, or edges, dropped in a view.")


VIEW_GRID = {
    "epochs": (20, 40, 60, 80, 100),
    "lr": (0.001, 0.0001),
    "drop_features": (0.3, 0.4),
    "drop": (0.3, 0.4),
}
"""The paper's grid for self-supervised baselines."""


def with_defaults(base: type[Config], **defaults: Any) -> type[Config]:
    """`base` with other default values."""
    fields = {name: base.model_fields[name] for name in defaults}
    namespace = {name: Field(defaults[name], description=field.description) for name, field in fields.items()}
    annotations = {name: field.rebuild_annotation() for name, field in fields.items()}
    return type(base.__name__, (base,), {**namespace, "__annotations__": annotations, "__module__": __name__})


class Objective(nn.Module):
    """An encoder and a loss. Draw from torch's default generator, which the loop seeds at each step.

    State that outlasts a step belongs in parameters or buffers, so that checkpoints hold it.
    """

    views = 2
    """Encoder passes that a step keeps gradients for, to estimate memory."""
    decoupled_decay = False
    """AdamW in place of Adam."""
    anneals = False
    """Whether a step depends on `epochs`, so that a short training is not the start of a long one."""
    epoch = 0
    """Set by the loop, from 0."""

    def __init__(self, encoder: Encoder, config: Any, inputs: int) -> None:
        super().__init__()
        self.encoder, self.config = encoder, config
        self.build(encoder.width, inputs)

    def build(self, width: int, inputs: int) -> None:
        """Make any further modules, given the widths of the encoder's output and input."""

    def optimiser(self) -> Adam:
        return Adam(self.parameters(), self.config.weight_decay, decoupled=self.decoupled_decay)

    def pace(self) -> float:
        """This epoch's learning rate, as a share of `lr`."""
        return 1.0

    def loss(self, part: Part) -> Tensor | None:
        """None if the partition holds nothing to learn from."""
        raise NotImplementedError

    def after_step(self) -> None:
        """Called once the parameters have been updated."""

    def embed(self, part: Part) -> Tensor:
        return self.encoder(part)
