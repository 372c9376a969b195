# SPDX-License-Identifier: LGPL-2.1-or-later
"""The front ends through a shared daemon, for root and for an ordinary user, compared with the originals."""

import shutil

import pytest

from support.ng import OUTCOMES, needs_ng
from support.originals import differences
from support.programs import SQFSD
from support.unpacking import NOBODY

pytestmark = needs_ng

QUIET = "-quiet -no-progress -no-recovery -processors 1"

# Each has as many jobs as lines.
SCRIPTS = {
    "appending": f"""mksquashfs tree/etc a.sqfs {QUIET}
        mksquashfs tree/var tree/top a.sqfs {QUIET} -root-becomes old -root-uid 0 -root-gid 0
        cd tree; find bin | mksquashfs - ../a.sqfs {QUIET} -cpiostyle""",
    "pseudo files": f"""mksquashfs tree a.sqfs {QUIET} -p 'f f 600 1 2 seq 99999' -p 'l l tree/top'
        unsquashfs -n -pf whole a.sqfs
        mksquashfs - b.sqfs {QUIET} -pf whole -p 'c c 600 0 0 5 1'; rm whole""",
    "actions": f"""mksquashfs tree a.sqfs {QUIET} -a 'prune@exec("test $NAME = top")' -a 'uid(7)@type(l)'
        mksquashfs tree b.sqfs {QUIET} -true-action 'exclude@name(fifo)' > log""",
    "squashfs-tools-ng": """gensquashfs -qkx -c gzip -D tree a.sqfs
        gensquashfs -q -c gzip -D tree -F list -S order -A xattrs b.sqfs
        sqfs2tar b.sqfs > a.tar
        tar2sqfs -q -c gzip c.sqfs < a.tar
        rdsquashfs -qDCT -u / -p out b.sqfs""",
}


@pytest.mark.parametrize("user", [False, True], ids=["root", "user"])
@pytest.mark.parametrize("script", SCRIPTS.values(), ids=SCRIPTS)
def test_through_a_shared_daemon(sides, bus, public, script, user):
    sides.prepare(
        r"""printf 'file /d/top 0640 1 2 top\nnod /tty 0600 0 0 c 5 1\n' > list
        echo '1 d/top' > order; : > xattrs"""
    )
    wrapper = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"] if user else []

    with bus.daemon(wrapper=wrapper, program=shutil.copy(SQFSD, public)), bus.client() as client:
        ours, theirs = sides.run(script, user=user)
        assert (ours.status, theirs.status) == (0, 0), (ours.stderr, theirs.stderr)
        assert client.status()["JobsDone"] == len(script.splitlines())

    for entry in (*ours.entries.values(), *theirs.entries.values()):
        if "settings" in entry:
            entry["settings"] = [line for line in entry["settings"] if not OUTCOMES.match(line)]
    assert not (found := differences(ours.entries, theirs.entries)), found
