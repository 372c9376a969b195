/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "compat/help/sections.h"

#define BUILD_FLAGS \
        "-no-exports -exports -no-sparse -no-tailends -tailends -no-fragments -no-duplicates -no-hardlinks "
#define PERMISSION_FLAGS \
        "-all-root -root-mode -root-uid -root-gid -force-file-mode -force-dir-mode -force-uid -force-gid -uid-gid-offset "
#define TAR_FLAGS "-default-mode -default-uid -default-gid -numeric-owner "
#define READER_FLAGS \
        "-v[ersion] -p[rocessors] -mem -mem-percent -ig[nore-errors] -st[rict-errors] -no-exit[-code] "
#define HELP_FLAGS "-help-option -help-section -help-comp -help-all -Xhelp -ho -hs -ha -no-pager -cols "
#define COMMAND_LOG "\tSQFS_CMDLINE       a directory; each command line is added to sqfs_cmdline in it\n"

/* clang-format off */
const HelpSection help_sections[] = {
        { HELP_PACKERS, "compression", "Compression", "-b -comp -noI -noId -noD -noF -noX -no-compression" },
        { HELP_MKSQUASHFS, "build", "Sources and layout",
          "-tar -no-strip -tarstyle -cpiostyle -cpiostyle0 " BUILD_FLAGS "-keep-as-directory" },
        { HELP_SQFSTAR, "build", "Sources and layout", BUILD_FLAGS "-regex -ignore-zeros -ef" },
        { HELP_PACKERS, "time", "Times", "-mkfs-time -inode-time -root-time -repro -repro-time" },
        { HELP_MKSQUASHFS, "perms", "Owners and modes", PERMISSION_FLAGS },
        { HELP_SQFSTAR, "perms", "Owners and modes", PERMISSION_FLAGS TAR_FLAGS },
        { HELP_PACKERS, "pseudo", "Pseudo files", "-p -pd -pf -pseudo-override" },
        { HELP_MKSQUASHFS, "filter", "Choosing and ordering files",
          "-sort -ef -wildcards -regex -max-depth -one-file-system -one-file-system-x" },
        { HELP_PACKERS, "xattrs", "Extended attributes",
          "-no-xattrs -xattrs -xattrs-exclude -xattrs-include -xattrs-add" },
        { HELP_PACKERS, "runtime", "Running",
          "-version -force -exit-on-error -quiet -info -info-file -no-progress -progress -percentage "
          "-throttle -limit -processors -mem -mem-percent -mem-default -single-reader -small-readers "
          "-block-readers -overcommit" },
        { HELP_MKSQUASHFS, "append", "Appending",
          "-noappend -root-becomes -no-recovery -recovery-path -recover" },
        { HELP_MKSQUASHFS, "actions", "Actions",
          "-action -log-action -true-action -false-action -action-file -log-action-file -true-action-file "
          "-false-action-file" },
        { HELP_MKSQUASHFS, "tar", "With -tar", TAR_FLAGS "-ignore-zeros" },
        { HELP_PACKERS, "expert", "Images that may not mount as they are",
          "-stream -fix -nopad -offset -o" },
        { HELP_PACKERS, "help", "Help", "-help -h " HELP_FLAGS },

        { HELP_UNSQUASHFS, "extraction", "Extracting",
          "-d[est] -max[-depth] -excludes -ex[clude-list] -extract-file -exclude-file -match "
          "-follow[-symlinks] -missing[-symlinks] -no-wild[cards] -r[egex] -all[-time] -cat -f[orce] -pf" },
        { HELP_UNSQUASHFS, "information", "Listing",
          "-s[tat] -max[-depth] -i[nfo] -li[nfo] -l[s] -ll[s] -lln[umeric] -lc -llc -full[-precision] -UTC "
          "-mkfs-time" },
        { HELP_UNSQUASHFS, "xattrs", "Extended attributes",
          "-no[-xattrs] -x[attrs] -xattrs-exclude -xattrs-include" },
        { HELP_UNSQUASHFS, "runtime", "Running", READER_FLAGS "-q[uiet] -n[o-progress] -percentage" },
        { HELP_SQFSCAT, "runtime", "Running", READER_FLAGS "-o[ffset]" },
        { HELP_SQFSCAT, "filter", "Choosing files", "-no-wild[cards] -r[egex]" },
        { HELP_READERS, "help", "Help", "-h[elp] " HELP_FLAGS },

        { HELP_PACKERS, "misc", "Other flags and spellings", "" },
        { HELP_UNSQUASHFS, "misc", "Other flags and spellings", "-o[ffset] -fstime -e[f] -exc[f] -L" },

        { HELP_PACKERS, "pseudo-defs", "Definitions of pseudo files", "",
          "\tPATH d MODE UID GID                 a directory\n"
          "\tPATH m MODE UID GID                 new attributes for an entry\n"
          "\tPATH b|c MODE UID GID MAJOR MINOR   a block or character device\n"
          "\tPATH f MODE UID GID COMMAND         a file with the command's output\n"
          "\tPATH s MODE UID GID TARGET          a symbolic link\n"
          "\tPATH i MODE UID GID s|f             a socket or a FIFO\n"
          "\tPATH x NAME=VALUE                   an extended attribute\n"
          "\tPATH h|l FILE                       a hard link to a host's file; h follows symbolic links\n"
          "\tPATH L PATH                         a hard link to another pseudo file\n"
          "\tD, M, B, C, F, S and I take a TIME before the MODE.\n" },
        { HELP_PACKERS, "symbolic", "Symbolic modes", "",
          "\tA mode is octal, or written as for chmod(1), such as u=rwX,go-w.\n" },
        { HELP_PACKERS, "environment", "Environment", "",
          COMMAND_LOG "\tSOURCE_DATE_EPOCH  the image's time, and the latest that an entry gets\n" },
        { HELP_READERS, "environment", "Environment", "", COMMAND_LOG },
        { HELP_PACKERS, "exit", "Exit status", "",
          "  0\tThe image is complete.\n"
          "  1\tAn error; a file that the image was to replace is unchanged.\n" },
        { HELP_READERS, "exit", "Exit status", "",
          "  0\tAll was done.\n"
          "  1\tAn error ended the work.\n"
          "  2\tSome entries failed, and the rest were done.\n" },
        { HELP_ALL, "extra", "See also", "",
          "\tThis is a front end to sqfsd. The flags mean what the original's manual says, and\n"
          "\tsqfsd-compat(7) has the differences.\n" },
        { HELP_READERS, "decompressors", "Decompressors available", "" },
        {},
};
/* clang-format on */
