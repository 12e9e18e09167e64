"""Reading a user's text file, and writing a file whole or not at all."""

import io
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path

from convexkit.errors import InputError

MAX_CHARACTERS = 2**31

# How each kind of compressed file starts. Some builds of Python lack one of these, so they load late.
_UNPACKERS = {rb"\x1f\x8b": "gzip", rb"BZh[1-9](1AY&SY|\x17rE8P)": "bz2", rb"\xfd7zXZ\0": "lzma"}

FilePath = str | os.PathLike[str]


def as_path(path: FilePath) -> Path:
    """`open` would take a number as a file descriptor, read whatever that is, and close it."""
    if not isinstance(path, str | bytes | os.PathLike):
        raise InputError(f"Expected the path of a file, and found the {type(path).__name__} {path!r:.60}.")
    return Path(os.fsdecode(path))


def read_text(path: FilePath, errors: str = "strict") -> str:
    """The text of a UTF-8 file, plain or in gzip, bzip2 or xz, with every line end read as a newline."""
    file_path, packing = as_path(path), None
    try:
        with open(file_path, "rb") as file:
            packing = next((name for start, name in _UNPACKERS.items() if re.match(start, file.peek())), None)
            stream = import_module(packing).open(file) if packing else file
            with io.TextIOWrapper(stream, encoding="utf-8-sig", errors=errors) as reader:
                too_long = os.fstat(file.fileno()).st_size > MAX_CHARACTERS
                text = "" if too_long else reader.read(MAX_CHARACTERS + 1)
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not text in UTF-8; save it as that") from None
    except Exception as error:  # Each unpacker has errors of its own.
        if isinstance(error, OSError) and (error.errno or not packing):
            raise InputError(f"{path}: cannot be read ({error.strerror})") from None
        if not packing or isinstance(error, MemoryError | ImportError):
            raise
        raise InputError(f"{path}: the compressed file is damaged or cut off ({error})") from None
    if too_long or len(text) > MAX_CHARACTERS:
        raise InputError(
            f"{path}: holds more than {MAX_CHARACTERS:,} characters, the most read from one file"
        )
    return text


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """A temporary path with the same suffix, which takes the place of `path` if the block succeeds.

    A file that is replaced keeps its mode and, where the system allows, its owner.
    """
    path = as_path(path)
    if os.path.exists(path) and not os.path.isfile(path):  # A device or a pipe is written to, never replaced.
        target = temporary = path
    else:
        target = path.resolve()
        temporary = target.with_name(f".{secrets.token_hex(6)}{target.suffix}")
    try:
        if replaces := temporary != target and target.exists():
            temporary.touch(0o600)  # Nobody reads it who might not read the old one.
        yield temporary
        if replaces:
            with suppress(OSError, AttributeError):  # Windows has no chown.
                os.chown(temporary, -1, target.stat().st_gid)
                os.chown(temporary, target.stat().st_uid, -1)
            with suppress(OSError):  # Some file systems have no modes.
                shutil.copymode(target, temporary)
        if temporary != target:
            temporary.replace(target)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror})") from None
    finally:
        if temporary != target and os.path.exists(temporary):
            temporary.unlink()
