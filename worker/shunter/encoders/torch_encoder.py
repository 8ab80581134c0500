"""The encoder for a GPU, or for a model that cannot be exported to ONNX: sentence-transformers itself."""

import tempfile
from pathlib import Path

from shunter.bundle.parts import Parts
from shunter.encoders.exported_encoder import ExportedEncoder
from shunter.encoders.protocol import Vectors
from shunter.errors import BundleError

MODEL_FOLDER = "encoder/st/"


class TorchEncoder(ExportedEncoder):
    """Runs the model whose saved files are the parts under `MODEL_FOLDER`."""

    def __init__(self, parts: Parts) -> None:
        import torch
        from sentence_transformers import SentenceTransformer

        super().__init__(parts)
        if self._spec.device == "cuda" and not torch.cuda.is_available():
            raise BundleError("the catalogue says `device: cuda`, but torch finds no GPU here; use `device: cpu`")
        with tempfile.TemporaryDirectory() as folder:
            _write_model(parts, Path(folder))
            self._model = SentenceTransformer(folder, device=self._spec.device, model_kwargs={"use_safetensors": True})

    def _encode_batch(self, texts: list[str], tokens: list[list[int]], length: int) -> Vectors:
        vectors: Vectors = self._model.encode(
            texts, batch_size=len(texts), normalize_embeddings=True, show_progress_bar=False
        )
        return vectors


def _write_model(parts: Parts, folder: Path) -> None:
    for name in parts:
        if name.startswith(MODEL_FOLDER):
            path = folder / name.removeprefix(MODEL_FOLDER)
            if not path.resolve().is_relative_to(folder.resolve()):
                raise BundleError(f"the bundle's part {name!r} lies outside its encoder")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(parts[name])
