"""Files over SFTP. These functions block, and take absolute paths."""

import errno
import posixpath
import secrets
import stat
from contextlib import suppress

lazy from paramiko import SFTPAttributes, SFTPClient, SFTPFile

KERNEL_FOLDERS = ("/proc/", "/sys/")  # their files have no true size, and cannot be replaced


def resolve(sftp: SFTPClient, path: str) -> str:
    """The path without links, whether or not its end exists."""
    try:
        return sftp.normalize(path)
    except FileNotFoundError:
        folder, name = posixpath.split(path)
        return posixpath.join(resolve(sftp, folder), name) if name else path
    except UnicodeDecodeError:
        raise OSError(errno.EILSEQ, "It leads to a name that is not UTF-8") from None


def status(sftp: SFTPClient, path: str) -> SFTPAttributes | None:
    with suppress(FileNotFoundError):
        return sftp.lstat(path)
    return None


def _check_regular(found: SFTPAttributes) -> None:
    if stat.S_ISDIR(found.st_mode or 0):
        raise IsADirectoryError(errno.EISDIR, "Is a directory")
    if not stat.S_ISREG(found.st_mode or 0):
        raise PermissionError(errno.EACCES, "A link or a special file, not a regular file")


def read(sftp: SFTPClient, path: str, limit: int) -> bytes:
    _check_regular(found := sftp.lstat(path))
    size, chunks, total = found.st_size or 0, [], 0
    if size > limit:
        raise OSError(errno.EFBIG, f"Too large: {size:,} bytes, and the limit is {limit:,}")
    with sftp.open(path) as file:
        if size > file.MAX_REQUEST_SIZE and not path.startswith(KERNEL_FOLDERS):
            file.prefetch(size)
        while chunk := file.read(2**18):
            chunks.append(chunk)
            if (total := total + len(chunk)) > limit:
                raise OSError(errno.EFBIG, f"Too large: the limit is {limit:,} bytes")
    # paramiko takes a link that drops for the end of the file.
    sftp.stat("/")
    return b"".join(chunks)


def write(sftp: SFTPClient, path: str, data: bytes) -> None:
    """Replace the file in one step where its folder and owner allow it, so that a failure leaves the old content."""
    if old := status(sftp, path):
        _check_regular(old)
    else:
        _make_folder(sftp, posixpath.dirname(path))
    if not path.startswith(KERNEL_FOLDERS):
        with suppress(PermissionError):
            return _replace(sftp, path, data, old)
    with sftp.open(path, "w") as file:
        return _fill(file, data)


def _replace(sftp: SFTPClient, path: str, data: bytes, old: SFTPAttributes | None) -> None:
    draft = posixpath.join(posixpath.dirname(path), f".mozi-{secrets.token_hex(8)}")
    try:
        with sftp.open(draft, "wx") as file:
            if old:
                file.chown(old.st_uid or 0, old.st_gid or 0)
                file.chmod((old.st_mode or 0) & 0o777)
            _fill(file, data)
        sftp.posix_rename(draft, path)
    except OSError:
        with suppress(OSError):
            sftp.remove(draft)
        raise


def _fill(file: SFTPFile, data: bytes) -> None:
    # paramiko drops the errors of pipelined writes, such as a full disk, unless a plain one follows them.
    step = file.MAX_REQUEST_SIZE
    for start in range(0, len(data), step):
        file.set_pipelined(start + step < len(data))
        try:
            file.write(data[start : start + step])
        except OSError as error:
            if error.args == ("Failure",):  # all that SFTP says
                raise OSError(errno.EIO, "The board refused the data. Its disk may be full") from None
            raise


def _make_folder(sftp: SFTPClient, path: str) -> None:
    if not (found := status(sftp, path)):
        _make_folder(sftp, posixpath.dirname(path))
        sftp.mkdir(path)
    elif not stat.S_ISDIR(found.st_mode or 0):
        raise NotADirectoryError(errno.ENOTDIR, "Not a directory")


def delete(sftp: SFTPClient, path: str) -> None:
    if not stat.S_ISDIR(sftp.lstat(path).st_mode or 0):
        return sftp.remove(path)
    try:
        return sftp.rmdir(path)
    except OSError as error:
        if error.args == ("Failure",):
            raise OSError(errno.ENOTEMPTY, "Directory not empty, or in use") from None
        raise
