"""A zip file with a JSON manifest and one .npy file per array."""

import hashlib
import json
import os
import secrets
import stat
import zipfile
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from dfconf._storage.migrations import FORMAT, migrated
from dfconf._storage.values import decode, encode
from dfconf._typing import State
from dfconf.exceptions import InputError

_MANIFEST = "manifest.json"
DAMAGE = (
    zipfile.BadZipFile,
    EOFError,
    LookupError,
    ValueError,
    TypeError,
    AttributeError,
    ArithmeticError,
    AssertionError,
    RecursionError,
)


def write(path: str | os.PathLike[str], kind: str, state: State) -> None:
    """Write beside ``path`` and then rename, so that a failure leaves the old file whole."""
    arrays: list[np.ndarray] = []
    content = encode(state, arrays)
    try:
        decode(content, arrays)
    except DAMAGE as error:
        raise InputError(f"The fit holds a value that could not be read back: {error}") from error
    manifest = {"format": FORMAT, "kind": kind, "arrays": len(arrays), "state": content}
    manifest["digest"] = _digest(content)
    target = Path(path).expanduser().resolve()
    if target.is_dir() or os.fspath(path).endswith(("/", os.sep)):
        raise IsADirectoryError(f"{os.fspath(path)!r} names a folder. Give the name of a file.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {str(target.parent)!r} to save in.")
    draft = target.with_name(f".dfconf-{secrets.token_hex(8)}.tmp")
    mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else None
    # The draft is never open to more people than the file that it replaces.
    opener = partial(os.open, mode=0o666 if mode is None else mode & 0o700)
    try:
        with open(draft, "xb", opener=opener) as file:
            with zipfile.ZipFile(file, "w") as archive:
                archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest))
                for number, array in enumerate(arrays):
                    with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                        np.save(member, array, allow_pickle=False)
            file.flush()
            os.fsync(file.fileno())
        if mode is not None:
            draft.chmod(mode)
        draft.replace(target)
    except OSError as error:
        # The draft's name would mean nothing to the user.
        raise OSError(error.errno, error.strerror or str(error), os.fspath(path)) from None
    finally:
        with suppress(OSError):
            draft.unlink()


def read(path: str | os.PathLike[str]) -> tuple[str, State]:
    """The kind, and the state in today's format. The zip's checksums catch damaged bytes."""
    with Path(path).expanduser().open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                manifest = json.loads(archive.read(_MANIFEST))
                if manifest["format"] <= FORMAT:
                    if archive.testzip():
                        raise zipfile.BadZipFile("a checksum is wrong")
                    if "digest" in manifest and manifest["digest"] != _digest(manifest["state"]):
                        raise ValueError("its manifest was changed after it was saved")
                    members = (archive.open(f"{j}.npy") for j in range(manifest["arrays"]))
                    arrays = [np.load(member, allow_pickle=False) for member in members]
                    kind, state = manifest["kind"], decode(manifest["state"], arrays)
                    return migrated(kind, state, manifest["format"])
        except (*DAMAGE, OSError, RuntimeError) as error:
            raise damaged(path, error) from error
    raise InputError(
        f"{os.fspath(path)!r} has format {manifest['format']}, from a newer dfconf; this one reads "
        f"up to format {FORMAT}. Upgrade dfconf."
    )


def _digest(content: Any) -> str:
    """A zip tool mends the zip's own checksums after an edit, but not this one."""
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def damaged(path: str | os.PathLike[str], error: Exception) -> InputError:
    return InputError(f"{os.fspath(path)!r} is damaged, or is not a dfconf file ({error}).")
