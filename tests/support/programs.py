# SPDX-License-Identifier: LGPL-2.1-or-later
"""Runs the programs under test."""

import json
import os
import resource
import subprocess
from pathlib import Path

import pytest
import seccomp

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SQFSD_BUILD", ROOT / "build")).resolve()
SQFSCTL = BUILD / "tools/sqfsctl"
SQFSD = BUILD / "daemon/sqfsd"
CORPUS = Path(os.environ.get("SQFSD_CORPUS", ROOT / "build/corpus")).resolve()
APPTAINER = CORPUS / "apptainer/bin/apptainer"
SANITIZED = "SQFSD_SANITIZED" in os.environ
CODECS = ["zstd", "gzip", "xz", "lzma", "lzo", "lz4", "none"]

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def run(*command, status=0, timeout=600, **options):
    """Runs a command and checks its exit status, unless that is None. Output is bytes."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    options.setdefault("stdout", subprocess.PIPE)
    words = [word if isinstance(word, bytes) else str(word) for word in command]
    done = subprocess.run(words, stderr=subprocess.PIPE, timeout=timeout, **options)
    assert status in (None, done.returncode), (words, done.returncode, done.stderr.decode(errors="replace"))
    return done


def with_limit(which, value):
    """A preexec_fn that sets the soft and the hard limit."""
    return lambda: resource.setrlimit(which, (value, value))


def sqfsctl(*arguments, **options):
    return run(SQFSCTL, *arguments, **options)


def sqfsctl_json(*arguments, **options):
    return json.loads(sqfsctl(*arguments, "--json", **options).stdout)


def sqfsctl_error(*arguments, status=1, **options):
    """What a command that must fail says on standard error."""
    return sqfsctl(*arguments, status=status, **options).stderr.decode()


def deny(call, code, *conditions):
    """For preexec_fn: the client and its private daemon both inherit the filter."""

    def install():
        rules = seccomp.SyscallFilter(seccomp.ALLOW)
        rules.add_rule(seccomp.ERRNO(code), call, *conditions)
        rules.load()

    return install


def data_folder(variable):
    """Other people's test data stays outside the project."""
    if not os.path.isdir(os.environ.get(variable, "")):
        pytest.skip(f"${variable} does not name a folder")
    return Path(os.environ[variable])
