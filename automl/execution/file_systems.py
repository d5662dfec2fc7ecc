"""Tells a disk of this machine from a folder that another machine shares with it."""

from pathlib import Path

import psutil

# Any other kind may be shared: NFS and SMB, and a virtual machine's virtiofs, 9p or FUSE mounts.
_LOCAL_KINDS = {
    *("ext2", "ext3", "ext4", "xfs", "btrfs", "bcachefs", "zfs", "f2fs", "jfs", "tmpfs", "overlay"),
    *("apfs", "hfs", "ufs", "ntfs", "refs"),
}


def is_local(file: Path) -> bool:
    """Tell whether the file and its folder are known to be on a file system of this machine.

    SQLite's WAL mode is safe only there, since all who use the database must share memory.
    """
    try:
        # Of two mounts at one point, the later hides the earlier.
        mounts = {Path(mount.mountpoint): mount for mount in psutil.disk_partitions(all=True)}
    except OSError:
        return False

    def is_on_local_mount(path: Path) -> bool:
        mount = next((mounts[point] for point in (path, *path.parents) if point in mounts), None)
        if mount is None or "remote" in mount.opts.split(","):  # Windows calls a share NTFS too
            return False
        return mount.fstype.lower() in _LOCAL_KINDS

    file = file.resolve()
    return is_on_local_mount(file) and is_on_local_mount(file.parent)  # a file can be mounted alone
