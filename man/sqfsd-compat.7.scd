sqfsd-compat(7)

# NAME

sqfsd-compat - stand-ins for the programs of squashfs-tools and squashfs-tools-ng

# SYNOPSIS

PATH=/usr/lib/sqfsd/compat:$PATH make

# DESCRIPTION

The front ends take the flags of other programs and run the work on sqfsd, so a build system gains its speed
unchanged. *mksquashfs*, *sqfstar*, *unsquashfs* and *sqfscat* follow squashfs-tools 4.7.5. *gensquashfs*,
*tar2sqfs*, *sqfs2tar*, *rdsquashfs* and *sqfsdiff* follow squashfs-tools-ng 1.2.0. They are in lib/sqfsd/compat
under the installation prefix, and shadow the originals only where that folder comes first in *PATH*.

They keep the originals' flags, defaults, exit statuses, and the output that programs parse. The originals' manuals
say what the flags mean, and this page lists the differences. An unknown flag is an error that names it. A flag
has no effect only where it cannot change the result.

A job goes to the shared daemon where *sqfsd*(8) would choose it, and where that takes the job's options. Otherwise
the front end runs the job in a child process, with the daemon's code that is built in. So it works in an empty
root with only the libraries that *ldd*(1) lists. Reading a tar also takes libarchive, which is loaded on first use.

These differences hold for all of them:

- An image appears whole or not at all. It is a new file, so a descriptor or hard link to the old one keeps the
  old content, and it is the directory that must be writable.
- Unreadable, damaged or changing input is an error, never an empty file.
- A regular expression cannot have back-references, and has the limits that *sqfsctl*(1) states.
- The bytes differ from the original's, and depend on the input and flags alone.
- The progress bar, and messages that no program is known to parse, are sqfsctl's. Wrong usage is always reported
  on standard error.
- The help names the flags without describing them, and is never paged or wrapped. *-help*, *--help* and a call
  without arguments print all of it, as squashfs-tools 4.5 does, since scripts search it for flags and compressors.
- The version's first line is the original's, and its second names sqfsd. Asking for it is never a failure.

# SIZE

An image that fitted its partition should still fit. So blocks are filled as the original fills them, and compressed
with *--preset compat*. A Debian root and its parts then come out smaller; *sqfsd-benchmarks*(7) has the figures.
Another encoder cannot win on every input, and these have come out larger:

- With xz, prose, medical images and some generated tables, by up to 2%, and a few blocks of 1M by under 0.1%.
- With zstd, prose, logs and lists of words, by up to 2%, and a small tree of scripts by up to 1%. Level 19 has not lost on those trees.
- With gzip, some generated data, such as text of only 0 and 1, by up to 2%, and a small tree of scripts by a few bytes.
- Where the library compresses, the data blocks are the original's if both use one version of it. The tables are in
  another order, and so differ by a few bytes either way, as they do with no compression. A newer libzstd on the
  original's side can gain up to 1% on text at the highest levels.
- gzip's levels below 9 lose on text of few different characters: by 17% to 45% on the output of *seq*(1).
- An image of an empty directory has up to 11 bytes more, without which 7-Zip cannot open it.

# LEVELS

A level asks for an image as small as that level gives, or smaller, by the fastest way that sqfsd has. The options
block records the level that was asked for, as the original writes it.

[[ *Codec*
:[ *Level*
:[ *Compressed by*
|  zstd
:  15; from 13 with blocks up to 256K
:  *--preset compat*
|  zstd
:  16 to 22
:  *--preset high*
|  xz, lzma
:  6 to 9, any with *-Xe*, or none with lc, lp or pb set
:  *--preset high*
|  lzo
:  8 and 9
:  *--preset high*
|  gzip
:  4 to 9
:  *--preset compat*
|  gzip
:  1 to 3
:  libdeflate, one level higher
|  lz4
:  *-Xhc*
:  *--preset high*
|  All else
:  any
:  the library, at that level

With *SQFSD_EXACT_LEVELS=1* in the environment, every block goes to the library at exactly the level named, as with
*sqfsctl --level*. For the original's very data blocks, set it and name the level: *-Xpreset 6* for xz, or
*-Xcompression-level* 15 for zstd and 8 for lzo. gzip's library is libdeflate, so its blocks are never zlib's.

# MKSQUASHFS AND SQFSTAR

*mksquashfs* _SOURCE_... _IMAGE_ [_FLAG_...]++
*sqfstar* [_FLAG_...] _IMAGE_ [_EXCLUDE_...]

They also take OpenWrt's flags for xz, which are *-Xpreset*, *-Xe*, *-Xextreme*, *-Xlc*, *-Xlp* and *-Xpb*, and *-comp lzma*.
The flags for memory, queues, readers and throttling have no effect.

- The clock is never stored. Where the original would store it, as in the superblock, a root made for several sources, or a
  pseudo file without a time, the image has the time of its newest entry.
- Some command lines that the original refuses work. Values that have no effect are not checked. Any level and dictionary
  that *sqfsctl* has will do, and the last *-comp* counts. A time flag goes with *$SOURCE_DATE_EPOCH*, and *-tar* with *-e* alone.
  *-no-strip* and *-cpiostyle* may name a file twice, and sqfstar takes *-tailends* and *-no-exports*.
- A tar gives what extracting it with *--numeric-owner* would. So the host's users do not matter, of two members with one
  name the later counts, and "./" describes the root, unless a *-root-* or *-default-* flag is given.
- If *-no-strip* or *-cpiostyle* leaves no entry, the root is still the directory where the paths start, and not one with mode 0777.
- *-one-file-system* leaves out a file only if it is a mount point. On overlayfs, where files report other devices, they stay.
- A tar that is empty, lacks its end marker or goes on after it is an error, unless *-ignore-zeros* allows the last two.
- sqfstar takes *-ef*, which the original documents but refuses. Nor does it crash or lose members where the original
  does, with some excludes, *-no-hardlinks* and *-no-sparse*.
- An id that *-uid-gid-offset* takes past 32 bits is an error.
- A BCJ filter that the host's liblzma lacks is recorded but never tried, with a warning.
- *-info*, *-info-file* and *-log* list the finished image, so its file or device must be readable. They name each entry once.
- *-offset* needs a regular file.

## Pseudo files

- The front end itself runs the commands of the types f and F, before the source is read. A command that fails is an
  error, where the original stores an empty file.
- Their output waits in *$TMPDIR*, and so does the data of a *-pf* file that is a pipe.
- Where the original refuses a link, since *L* names no earlier pseudo file or *l* no file of the host, it goes to that
  path in the image, as in *sqfsd.manifest*(5). If *l* finds a file on the host and the image has another at that path,
  the host's is taken, with a warning.
- Without *-pd*, a line that makes an entry makes its missing parents too, with mode 755 and root as their owner.
- A path follows symbolic links on the way, within the image, where the original refuses or ignores the line.
- A line of type x replaces a value that the entry has, where the original fails.
- An argument of *-p* may be a comment, or several lines as in a *-pf* file. It is still one definition, as in the original,
  if it starts with one of type f, s or x and a further line is neither a definition nor a comment. So a command may span
  lines. A single line such as "#name d 755 0 0" is a definition too, unless its path has a slash.
- A line has at most 1 MiB. It may end in CRLF, unless the file has data, but not in CR alone.

An image that these front ends made comes back byte for byte from *unsquashfs -pf* and *mksquashfs - IMAGE -pf* with the
same flags, unless *-pf* has warned. One that the original made comes back with the same tree and other bytes, so a delta that is checked by
a digest needs the same tools at both ends.

## Appending and streams

- Appending writes a new image, with a copy of the stored blocks. So it needs room for both, and cannot damage the old one.
  On a block device the new image waits in *$TMPDIR*. Of two that append to one file at the same time, one fails.
- A new entry never takes the name of another. If the image has *a* and the source *a* and *a_1*, the first becomes *a_2*,
  where the original's choice depends on the order in which the directory lists them.
- *-info* lists the old entries too, and *-sort* cannot name an entry that is renamed.
- *-uid-gid-offset* moves only the ids of the new entries. An empty file is replaced, where the original refuses it.
- No recovery file is written, and *-no-recovery* and *-recovery-path* have no effect. *-recover* reads the original's.
- *-stream* builds the whole image in *$TMPDIR* before it writes any of it. *sqfsctl* reads such an image, but edits
  it only after *-fix*.

## Actions

*sqfsd.actions*(5) describes the language.

- Entries are tested, and logged, in the order of their names, where the original follows the order of the host's listing.
  So where two moves compete, the first by name wins.
- Tests see the depth that an entry has after a move, and the size that a pseudo file has after its command. They never
  see what *-all-root* and the *-force-* flags give, as the original's later stages do with *-pseudo-override*.
- *$SOURCE_PATHNAME* is absolute unless one directory becomes the root.
- A file that is compressed otherwise than the fragments is kept out of them. Rules that name the same *fragment* group
  share it, and there can be 64 groups. A superblock does not claim *-no-fragments* if a rule has asked for one.
- *perm(-644)* and *perm(/222)* work, as the original's guide says. No action can be used with *-tar*.

# UNSQUASHFS AND SQFSCAT

*unsquashfs* [_FLAG_...] _IMAGE_ [_PATTERN_...]++
*sqfscat* [_FLAG_...] _IMAGE_ _PATTERN_...

Differences:

- A name that the destination has already, or a device for an ordinary user, is found before anything is written.
  Where that is fatal, nothing is written; the original leaves what it had got to.
- *-force* replaces a file only when the new one is complete, so the disk needs room for both meanwhile. A file that
  is a mount point is an error.
- Where the image has a directory, *-force* replaces a file, and with a warning a symbolic link. The original writes
  through the link.
- A file that cannot be written whole is removed, also with *-ignore-errors*. Damage in the image is an error even
  then, and leaves the file of *-pf* empty.
- *-pf* refuses a line break in a link's target or an attribute's name, which would be read back as another definition.
  It warns of what the format garbles: a path that starts with "#" or has a line break, and a target that ends in a
  backslash or CR.
- *-info* and *-linfo* list the entries after all are written. *-percentage* counts bytes.
- A hard link that cannot be made is a copy, and a file whose owner root cannot restore loses its set-id bits. Both
  give a warning and status 2.
- Patterns that together match nothing give a warning, and so does each with "." or ".." for a name, such as *./file*,
  which as in the original matches nothing. The status is still 0.
- The pattern "/" extracts everything, and a file of patterns may have CRLF line ends.
- A device's minor number above 255 is printed as it is. The original's listings and *-pf* put its upper bits into the major.
- Names are escaped in messages, and in listings on a terminal.
- *-mem*, *-mem-percent*, *-data-queue* and *-frag-queue* have no effect, and are not checked. *-processors* may be 0,
  and *-strict-errors* overrides *-no-exit-code*.
- *-max-depth* may have a unit, as in 1K.
- Images of version 1 are not read.

# SQUASHFS-TOOLS-NG

These are *gensquashfs*, *tar2sqfs*, *sqfs2tar*, *rdsquashfs* and *sqfsdiff*. Where version 1.2.0 fails at what its
manual describes, the manual is followed:

- A *glob* line reads files from its location, and not from their path in the image. It merges directories, and
  any other name that is taken is an error.
- *--xattr-file* also goes with *--pack-file*, and a sort file may quote a name.
- *rdsquashfs --unpack-path* and *sqfs2tar --subdir* take any directory. *rdsquashfs --list --no-empty-dir* hides
  only the empty ones.
- *gensquashfs --keep-xattr* keeps empty values. *--comp-extra* takes a percentage, and all of lzo's algorithms.

Differences:

- A symbolic link always has mode 777, even under a *glob* line that gives a mode.
- A number that is followed by other text, and a name in place of an id, are errors. So is a *file* line whose
  location is neither a regular file nor /dev/null.
- A sort file may have 65,536 different priorities, and cannot match a name with a line break. Files of equal
  priority are stored in another order. A file with *align* or *dont\_compress* is in no fragment, and *align*
  needs a *--dev-block-size* that is a power of two.
- To *tar2sqfs*, empty input is an error, and of two members with one name the later counts.
- The image "-" is standard input or output. *--queue-backlog* has no effect. Every *--comp-extra* counts, and
  not only the last.
- *sqfs2tar --compressor* runs the program of that name: gzip, xz, zstd or bzip2. The tar is in pax format,
  and a file with holes is a sparse member, where the original writes the zeros. GNU tar, libarchive and *tar2sqfs*
  read those, but not every tar program does. *--root-becomes /* is the default.
- *rdsquashfs --describe* refuses a name with a line break, which would be read back as another entry.

# UPGRADING FROM 1.0

These command lines now give the original's result, which is not that of sqfsd 1.0.

- *mksquashfs* appends to an image that exists, unless *-noappend* is given. 1.0 refused.
- *mksquashfs -tar* writes an export table, unless *-no-exports* is given.
- Without *-wildcards*, *mksquashfs -e* leaves out a file under all its hard links.
- In a pattern of *unsquashfs*, "\*\*" matches one level, as "\*" does.

In pseudo files:

- Type *l* links to the host's file if there is one. Write *L* for the image's.
- A date is in local time, not UTC. A new entry without one gets the time of the newest entry, not 0.
- There are no octal escapes in a path, so \\101 is "101", and a path cannot have "..". Quotes around the target of a
  symbolic link are part of it.
- *-no-xattrs* drops the lines of type x too.
- These lines are ignored, with a warning: type m for "/" (use *-root-mode*, *-root-uid* and *-root-gid*), for a name that does
  not exist, or for one that an earlier line has made or changed; type d for a directory that a tar only implies; and a *user.*
  attribute on what is neither a file nor a directory.

# SEE ALSO

*sqfsctl*(1), *sqfsd.manifest*(5), *sqfsd-benchmarks*(7)
