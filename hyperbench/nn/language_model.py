"""A sentence-transformers model: finding it, telling it from others, and loading it without running its code.

Only loading imports torch, so that vectors which are already cached cost no model.
"""

import hashlib
import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hyperbench.errors import HyperbenchError
from hyperbench.support.files import sha256

if TYPE_CHECKING:
    import torch

AGREEMENT = 0.999
"""The least cosine between a text's vectors in bfloat16 and in float32 for bfloat16 to be used."""
_UNREAD = [
    ".*",
    "*/.*",
    "*.md",
    "*.py",
    "onnx/*",
    "openvino/*",
    "*.onnx",
    "*.gguf",
    "*.h5",
    "*.ot",
    "*.msgpack",
]
"""Files that are neither fetched nor hashed: notes, code, and the weights for other frameworks."""
_PICKLED_WEIGHTS = "pytorch_model*"
"""Read only where there are no safetensors, and then through torch's allow-list."""


@dataclass(frozen=True)
class LanguageModel:
    name: str
    """On the hub, or the last part of the folder's path."""
    folder: Path

    @classmethod
    def find(cls, model: str | PathLike[str]) -> "LanguageModel":
        """The folder of this name or, if there is none, the hub's model, which is downloaded."""
        if not find_spec("sentence_transformers"):
            raise HyperbenchError(
                "Features from text need sentence-transformers. In the checkout, run: pip install '.[text]'"
            )
        if not str(model).strip():
            raise HyperbenchError("Name a model, as in text:sentence-transformers/all-MiniLM-L6-v2.")
        path = Path(model).expanduser()
        if path.is_dir():
            found = cls(path.resolve().name, path.resolve())
        elif isinstance(model, str) and not (path.exists() or path.is_absolute() or model.startswith(".")):
            name = model if "/" in model else f"sentence-transformers/{model}"
            found = cls(name, _download(name))
        else:
            raise HyperbenchError(
                f"There is no folder {path}. Give a model's folder, or its name on the hub."
            )
        if not any((found.folder / name).is_file() for name in ("modules.json", "config.json")):
            raise HyperbenchError(
                f"{model} holds no model: it has no modules.json or config.json. Give the folder that "
                "`SentenceTransformer.save` wrote, or a name such as sentence-transformers/all-MiniLM-L6-v2."
            )
        return found

    def checksum(self) -> str:
        """Of the weights, the tokenizer and the settings, wherever they lie."""
        unread = _UNREAD + [_PICKLED_WEIGHTS] * _has_safetensors(self.folder)
        names = (
            Path(folder, name).relative_to(self.folder).as_posix()
            for folder, _, files in os.walk(self.folder, followlinks=True)
            for name in files
        )
        read = sorted(name for name in names if not any(fnmatch(name, pattern) for pattern in unread))
        hashes = {name: sha256(self.folder / name) for name in read}
        return hashlib.sha256(json.dumps(hashes).encode()).hexdigest()

    def encoder(
        self, device: "torch.device", max_tokens: int | None, trial: Sequence[str]
    ) -> Callable[[Sequence[str]], np.ndarray]:
        """From texts to float32 vectors. It computes in bfloat16 if that is fast here and `trial` agrees."""
        import torch

        def encode(texts: Sequence[str]) -> np.ndarray:
            # The library batches texts of like length. A CPU gains nothing from batches beyond its cache.
            size = 16 if device.type == "cpu" else 128
            return model.encode(list(texts), batch_size=size, show_progress_bar=False).astype(np.float32)

        model = self._load(device, max_tokens)
        if _has_bfloat16(device):
            exact = torch.from_numpy(encode(trial))
            model.to(torch.bfloat16)
            if not torch.cosine_similarity(exact, torch.from_numpy(encode(trial))).min() >= AGREEMENT:
                model = self._load(device, max_tokens)
        return encode

    def _load(self, device: "torch.device", max_tokens: int | None) -> Any:
        import torch
        from sentence_transformers import SentenceTransformer

        # A model's settings could otherwise name kernels on the hub, which are code too.
        plain = {
            "dtype": torch.float32,
            "attn_implementation": None,
            "use_kernels": False,
            "kernel_config": None,
        }
        try:
            model = SentenceTransformer(
                str(self.folder),
                device=str(device),
                trust_remote_code=False,
                local_files_only=True,
                model_kwargs=plain | {"weights_only": True},
            )
            limit = model.max_seq_length
            if max_tokens:
                model.max_seq_length = max_tokens
        except Exception as error:  # Each library on the way has its own errors for a damaged file.
            cause = _first_line(error)
            if "trust_remote_code" in str(error):
                cause = "it brings code of its own, which hyperbench never runs"
            raise HyperbenchError(
                f"Cannot load {self.name}: {cause}. Choose another model, or encode task.text yourself and "
                "give the vectors as features."
            ) from None
        if max_tokens and limit and max_tokens > limit:
            raise HyperbenchError(f"{self.name} reads at most {limit} tokens. Ask for that many or fewer.")
        return model


def _download(name: str) -> Path:
    from huggingface_hub import snapshot_download

    def fetch(unread: list[str]) -> Path:
        offline = bool(os.environ.get("HYPERBENCH_OFFLINE"))
        return Path(snapshot_download(name, ignore_patterns=unread, local_files_only=offline))

    try:
        folder = fetch([*_UNREAD, _PICKLED_WEIGHTS])
        return folder if _has_safetensors(folder) else fetch(_UNREAD)
    except Exception as error:  # The hub's own errors, and those of its HTTP client.
        raise HyperbenchError(
            f"{name} is not a folder, and the model hub did not give it ({_first_line(error)}). Check the "
            "name, or download the model elsewhere and give its folder."
        ) from None


def _has_safetensors(folder: Path) -> bool:
    return any(folder.glob("model*.safetensors"))


def _has_bfloat16(device: "torch.device") -> bool:
    """In hardware. Emulated, it is slower than float32."""
    import torch

    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
