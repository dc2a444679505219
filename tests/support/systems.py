"""What a test may need of the system that it runs on."""

import sys

import pytest


def symlink(link, target):
    """Make a symbolic link, or skip: Windows wants a privilege, and Wine 8 claims success and makes none."""
    try:
        link.symlink_to(target)
    except OSError:
        if sys.platform != "win32":
            raise
    if not link.is_symlink():
        pytest.skip("needs symbolic links")
