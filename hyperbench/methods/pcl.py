"""PCL, contrastive learning on partitions (Kim et al., 2023), and its variants."""

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from hyperbench.nn.encoders import MeanPool
from hyperbench.nn.layers import ProjectionHead
from hyperbench.nn.losses import info_nce
from hyperbench.nn.part import Part
from hyperbench.training.objective import Objective, ViewConfig, with_defaults
from hyperbench.training.recipe import trained


class PclConfig(ViewConfig):
    epochs: int = Field(25, ge=1, description="Passes over the partitions.")
    negatives: int = Field(1, ge=1, le=1024, description="Other nodes that each node is contrasted with.")
    temperature: float = Field(0.5, gt=0, description="Of InfoNCE.")


class Contrast(Objective):
    """InfoNCE between each node's two projected views."""

    def build(self, width: int, inputs: int) -> None:
        self.head = ProjectionHead(width)

    def loss(self, part: Part) -> Tensor:
        a, b = (part.view(self.config.drop_features, self.config.drop) for _ in "ab")
        return self.compare(self.head(self.encoder(a)), self.head(self.encoder(b)))

    def compare(self, a: Tensor, b: Tensor) -> Tensor:
        return info_nce(a, b, self.config.negatives, self.config.temperature)


class PinsConfig(PclConfig):
    kept: int = Field(1, ge=1, le=1024, description="Nodes remembered from the previous partition.")
    pins_weight: float = Field(0.5, ge=0, description="Of the push away from them.")


class PinsContrast(Contrast):
    """Also pushes nodes away from a few of the previous partition's, so that partitions do not coincide."""

    memory: Tensor

    def build(self, width: int, inputs: int) -> None:
        super().build(width, inputs)
        # Zeros have cosine 0 with everything, so the first step feels no push.
        self.register_buffer("memory", torch.zeros(2 * self.config.kept, width))

    def compare(self, a: Tensor, b: Tensor) -> Tensor:
        logits = torch.cat([self.memory @ z.T / z.norm(dim=1).clamp_min(1e-8) for z in (a, b)], 1)
        push = (logits.view(2, self.config.kept, -1) / self.config.temperature).logsumexp(1).mean()
        chosen = torch.randint(len(a), (self.config.kept,))
        self.memory = functional.normalize(torch.cat([a.detach()[chosen], b.detach()[chosen]]))
        return super().compare(a, b) + self.config.pins_weight * push


GRID = {
    "epochs": (25, 50),
    "lr": (0.001, 0.0001),
    "drop_features": (0.3, 0.4),
    "drop": (0.3, 0.4),
    "negatives": (1, 2),
}
_FOR_CLUSTERING = {"clustering": {"drop_features": 0.4, "drop": 0.4, "negatives": 2}}

# The settings are the authors' for DBLP. They give none for PINS on disambiguation, which takes PCL's.
METHODS = [
    trained(
        "pcl",
        "Contrastive learning on partitions (Kim et al., 2023).",
        MeanPool,
        Contrast,
        PclConfig,
        GRID,
        by_task=_FOR_CLUSTERING,
    ),
    trained(
        "pcl-pins",
        "PCL with negatives from the last partition (Kim et al., 2023).",
        MeanPool,
        PinsContrast,
        PinsConfig,
        GRID,
        by_task={"clustering": {"epochs": 50, "lr": 0.0001, "negatives": 2}},
    ),
    trained(
        "pcl-pios",
        "PCL on overlapping partitions (Kim et al., 2023).",
        MeanPool,
        Contrast,
        with_defaults(PclConfig, overlap=0.5),
        GRID,
        by_task={"disambiguation": {"epochs": 50}},
    ),
    trained(
        "pcl-full",
        "PCL on the whole hypergraph (Kim et al., 2023).",
        MeanPool,
        Contrast,
        with_defaults(PclConfig, epochs=200, negatives=2),
        GRID | {"epochs": (20, 40, 60, 80, 100, 200)},
        instead="pcl",
    ),
    trained(
        "pcl-mix",
        "Ours: PCL whose steps are random unions of many small partitions.",
        MeanPool,
        Contrast,
        with_defaults(PclConfig, mix=16),
        GRID,
        by_task=_FOR_CLUSTERING,
    ),
]
