"""Writing a file so that a crash or a full disk leaves its previous content intact."""

import os
import secrets
import shutil
from collections.abc import Callable
from pathlib import Path


def get_temporary_path(directory: Path) -> Path:
    # tempfile would make the file private, whatever the user's umask.
    return directory / f".treediff-{secrets.token_hex(8)}"


def write_atomic(
    path: str | os.PathLike[str], content: bytes, *, before_replace: Callable[[], object] = bool
) -> None:
    """Replace the file at `path`, creating its directory. An `OSError` names `path`.

    `before_replace` is called once `content` is on the disk.
    """
    target_path = Path(os.path.realpath(path))  # a symbolic link stays a link
    temporary_path = get_temporary_path(target_path.parent)
    try:
        target_path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with temporary_path.open("xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            if target_path.exists():
                shutil.copymode(target_path, temporary_path)
            before_replace()
            temporary_path.replace(target_path)
        finally:
            temporary_path.unlink(missing_ok=True)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
