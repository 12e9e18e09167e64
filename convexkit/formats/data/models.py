"""A saved SVM: a NumPy archive of plain arrays and a JSON header. docs/command-line.md has the format."""

import json
import zipfile
import zlib
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from convexkit.errors import InputError
from convexkit.formats.data.encoding import Column, Columns, Indices, Scaling
from convexkit.formats.files import FilePath, replacing

FORMAT = "convexkit.model"
VERSION = 2
MAX_BYTES = 2**34

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError, RuntimeError)


@dataclass(frozen=True)
class Model:
    """How a file's rows become features, and the estimator's parameters and fitted arrays."""

    encoding: Columns | Indices
    scaling: Scaling | None
    parameters: dict[str, Any]
    arrays: dict[str, np.ndarray]
    machine: str  # its name in convexkit.svm

    def save(self, path: FilePath) -> None:
        header = {
            "format": FORMAT,
            "version": VERSION,
            "machine": self.machine,
            "parameters": {name: "inf" if v == np.inf else v for name, v in self.parameters.items()},
            "columns" if isinstance(self.encoding, Columns) else "indices": asdict(self.encoding),
        }
        arrays: dict[str, Any] = {f"svc.{name}": array for name, array in self.arrays.items()}
        if self.scaling:
            arrays |= {name: array for name, array in vars(self.scaling).items() if array is not None}
        with replacing(path) as temporary, temporary.open("wb") as file:
            np.savez(file, header=json.dumps(header), **arrays)


def load_model(path: FilePath) -> Model:
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            if sum(member.file_size for member in zipfile.ZipFile(file).infolist()) > MAX_BYTES:
                raise InputError(f"{path}: unpacks to more than {MAX_BYTES:,} bytes, the limit for a model")
            header = json.loads(archive["header"].item())
            if header["format"] != FORMAT:
                raise ValueError("another format")
            if header["version"] not in (1, VERSION):
                raise InputError(
                    f"{path}: has version {header['version']!r} of the model format, and this release reads "
                    f"up to {VERSION}; upgrade convexkit"
                )
            return _model(header, dict(archive))
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from None
    except _DAMAGE as error:
        raise InputError(f"{path}: is not a model saved by `convexkit svm --out`, or is damaged") from error


def _model(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Model:
    encoding: Columns | Indices
    if "columns" in header:
        features = [Column(**column) for column in header["columns"]["features"]]
        encoding = Columns(**header["columns"] | {"features": features})
    else:
        encoding = Indices(**header["indices"])
    if any(arrays[name].shape != (encoding.width,) for name in ("scale", "mean") if name in arrays):
        raise ValueError("the standardisation does not fit the features")
    return Model(
        encoding,
        Scaling(arrays["scale"], arrays.get("mean")) if "scale" in arrays else None,
        {name: np.inf if v == "inf" else v for name, v in dict(header["parameters"]).items()},
        {name.removeprefix("svc."): array for name, array in arrays.items() if name.startswith("svc.")},
        "SVC" if header["version"] == 1 else header["machine"],
    )
