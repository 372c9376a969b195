/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "sqfsctl/foreign-flags.h"

#define BY_DEFAULT "leave it out, as that is the default"
#define NO_COUNTERPART "sqfsctl has none like it, but the front end in lib/sqfsd/compat does"

/* Words that are also the name of our flag, such as -all-root, need no row. */
static const ForeignFlag mksquashfs_flags[] = {
        { "comp", "compressor" },
        { "no-compression", "compressor", "none" },
        { "Xcompression-level Xpreset", "level" },
        { "Xhc Xe Xextreme", "preset", "high" },
        { "Xbcj", "bcj" },
        { "noappend", "force", "to replace an image; nothing is ever appended" },
        { "root-owned", "all-root" },
        { "force-uid force-gid", "owner", "UID:GID" },
        { "uid-gid-offset", "id-offset" },
        { "force-file-mode", "file-mode" },
        { "force-dir-mode", "directory-mode" },
        { "all-time inode-time mkfs-time fstime repro-time", "mtime" },
        { "p pf pd pseudo-dir pseudo-override root-mode root-uid root-gid root-time", "manifest" },
        { "e wildcards regex", "exclude", "GLOB for each pattern" },
        { "ef exclude-file", "exclude-from" },
        { "cpiostyle cpiostyle0 no-strip tarstyle", "files-from" },
        { "keep-as-directory root-becomes", "prefix" },
        { "log-action true-action false-action action-file log-action-file true-action-file "
          "false-action-file max-depth",
          "action" },
        { "one-file-system-x", "one-file-system" },
        { "no-duplicates", "no-dedup" },
        { "no-hardlinks", "no-hard-links" },
        { "no-tailends", "no-tail-packing" },
        { "nopad", "no-pad" },
        { "exports", "exportable" },
        { "xattrs-include", "xattrs-exclude", "for the others" },
        { "processors", "jobs" },
        { "throttle limit", "idle" },
        { "exit-on-error", "strict" },
        { "no-progress", "quiet" },
        { "help-all help-option help-section help-comp ha ho hs Xhelp", "help" },
        { "tar", NULL, "give the tar, or - for standard input, as SOURCE" },
        { "stream", NULL, "give - as IMAGE" },
        { "reproducible repro no-exports xattrs tailends always-use-fragments progress no-recovery", NULL,
          BY_DEFAULT },
        { "noI noId noD noF noX noInodeCompression noIdTableCompression noDataCompression "
          "noFragmentCompression noXattrCompression Xdict-size Xwindow-size Xstrategy Xalgorithm Xlc Xlp "
          "Xpb no-sparse not-reproducible default-mode default-uid default-gid recover recovery-path mem "
          "mem-percent mem-default info info-file percentage force-progress log offset o fix",
          NULL, NO_COUNTERPART },
        {},
};

static const ForeignFlag unsquashfs_flags[] = {
        { "d dest", NULL, "give the directory after the image: sqfsctl unpack IMAGE DIR" },
        { "e ef extract-file", NULL, "give the paths last: sqfsctl unpack IMAGE DIR PATH..." },
        { "l ls lc", NULL, "use sqfsctl ls -R IMAGE" },
        { "ll lls llc lln llnumeric", NULL, "use sqfsctl ls -lR IMAGE" },
        { "s stat mkfs-time fstime", NULL, "use sqfsctl info IMAGE" },
        { "cat", NULL, "use sqfsctl cat IMAGE PATH" },
        { "pf pseudo-file", NULL, "use sqfsctl ls --manifest IMAGE" },
        { "UTC", NULL, "set TZ=UTC" },
        { "o", "offset" },
        { "p processors", "jobs" },
        { "n no-progress", "quiet" },
        { "no", "no-xattrs" },
        { "u user-xattrs xattrs-include", "xattrs-exclude", "for the others" },
        { "all all-time", "mtime" },
        { "ig ignore-errors", "keep-going" },
        { "st strict-errors", "strict" },
        { "v", "version" },
        { "x xattrs", NULL, BY_DEFAULT },
        { "i info li linfo r regex no-wild no-wildcards ex exclude-list excludes excf exclude-file max "
          "max-depth follow follow-symlinks L missing missing-symlinks match no-exit no-exit-code full "
          "full-precision da data-queue fr frag-queue mem mem-percent percentage",
          NULL, NO_COUNTERPART },
        {},
};

static const ForeignFlag *find_in(const ForeignFlag *table, const char *name) {
        for (; table->words; table++)
                for (const char *word = table->words; *word; word += strspn(word, " ")) {
                        size_t length = strcspn(word, " ");

                        if (length == strlen(name) && memcmp(word, name, length) == 0)
                                return table;
                        word += length;
                }
        return NULL;
}

const ForeignFlag *foreign_flag_find(const char *name, OptionUse uses, const char **ret_program) {
        /* A letter or two could be anyone's, as in "ls -r". */
        if (strlen(name) <= 2 && !(uses & FOR_JOBS))
                return NULL;

        const ForeignFlag *packing = find_in(mksquashfs_flags, name);
        const ForeignFlag *unpacking = find_in(unsquashfs_flags, name);
        bool packs = packing && (!unpacking || (uses & FOR_WRITERS));

        *ret_program = packs ? "mksquashfs" : "unsquashfs";
        return packs ? packing : unpacking;
}
