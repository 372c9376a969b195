sqfsctl(1)

# NAME

sqfsctl - build, unpack, edit and inspect SquashFS images

# SYNOPSIS

*sqfsctl* _COMMAND_ [_OPTION_...] [_ARGUMENT_...]

# DESCRIPTION

*sqfsctl* opens the files that it is given and hands them to *sqfsd*(8) as a job. It needs no set-up: where
no daemon is installed, it starts one for the length of the command.

An image depends only on the input, the options, and the versions of sqfsd and its codecs. It appears under
its name only when it is complete and synced. Whatever cannot be stored or restored gives one warning for each
kind, with a count and an example. Unreadable, damaged or changing input is an error.

# COMMANDS

## Images

*pack* _SOURCE_ _IMAGE_
	Build an image. _SOURCE_ is a directory, a tar file (plain or compressed), *-* for a tar on
	standard input, or a container image; see *CONTAINER IMAGES*. _IMAGE_ may be *-* for standard output.

*unpack* _IMAGE_ _DIR_ [_PATH_...]
	Extract the image, or what matches the patterns _PATH_, with owners, modes, times, extended attributes,
	hard links, devices and holes. _DIR_ is created. If it is not empty, *--force* merges into it: entries
	of the same name are replaced, and nothing else is deleted. With *--tar*, the second
	argument is the tar file to write, or *-*.

*repack* _IMAGE_ _OUTPUT_
	Edit an image, also inside a firmware file. Unchanged blocks are copied as they are; *-c* or *-b*
	recompresses all. With *--force*, _OUTPUT_ may be _IMAGE_. It gets the execute bits of _IMAGE_.
	See *sqfsd-firmware*(7).

*build* _RECIPE_
	Pack as a recipe says. _RECIPE_ is a name or a path; see *sqfsd.recipe*(5). It takes the options of *pack*.

*watch* [*--settle* _MSEC_] _RECIPE_
	Build, and build again whenever the source or the recipe has changed and then been at rest for _MSEC_
	milliseconds (1000). It takes the options of *build* but *--no-wait* and *--dry-run*, and outlives a failed build.
	SIGINT and SIGTERM cancel the build and end it with status 0.

*verify* _IMAGE_
	Check every table, inode and block, and name the files that a damaged block belongs to. In a firmware file,
	also check the wrapper's checksums, lengths and markers, and that the file is within its size limit. It warns of a
	sound image that will not mount everywhere. Of a sealed image it checks every byte; see *sqfsd-seal*(7).
	In any other, a changed byte goes unseen wherever the block still decodes, as a block that is stored raw always does.

## Looking inside

These read the image in their own process. Paths count from the image's root, and symbolic links are followed
inside the image.

*ls* [*-l*] [*-h*] [*-R*] [*--manifest*] _IMAGE_ [_PATH_]
	List a directory, or one other entry. *-l* (*--long*) adds the mode, link count, user and group id, size,
	local time and link target. *-R* (*--recursive*) lists all that is below, by path. *--manifest* prints
	_PATH_ and all below it as *pack --manifest* reads it; see *EXAMPLES*. With *-l*, *-h* (*--human-readable*)
	prints sizes with units.

*cat* _IMAGE_ _PATH_
	Write a file's content to standard output.

*info* _IMAGE_
	Show the format, the compressor and its options (of the BCJ filters, those that blocks use), the flags, the bytes that each part takes, and the
	number of entries of each type.

*du* [*-a*] [*-s*] [*-d* _N_] [*-h*] _IMAGE_ [_PATH_]
	Show the stored and the expanded bytes of each directory, with all that is below it, largest first.
	*-a* (*--all*) lists files too, *-d* (*--max-depth*) only _N_ levels, and *-s* (*--summarize*) only _PATH_.
	*-h* (*--human-readable*) prints sizes with units. The last lines give the rest of the image: its
	metadata, and data that is not _PATH_'s. *-q* leaves out those and the heading.

	Only regular files count, and no stored byte counts twice. The first name below _PATH_, in the order of
	*ls -R*, gets what is shared: a further hard link adds nothing, and a duplicate adds only expanded bytes,
	as a hole does. A fragment block is divided among the files in it by their lengths, so a small file's
	stored bytes are an estimate. _PATH_'s stored bytes and the last lines add up to the image's size without
	its padding.

*diff* [*-u*] [*--times*] _OLD_ _NEW_
	Print a line for each path that was added (+), removed (-) or changed (~). A change names what differs:
	type, mode, owner, size, content, target, device, xattrs, hard-link (the earlier name of the same inode)
	and, with *--times*, mtime. How the images are compressed does not count. Version 2.0, whose names are
	not sorted, is refused.

	Either side may be a directory, which is taken as *pack* would store it: without ACLs, links to files
	outside it, or the image and its companions. What cannot be read is passed over, and the exit status is then 2.
	*--all-root*, *--owner* and *--one-file-system* apply to a directory as they do with *pack*. *--exclude*,
	*--no-owners*, *--no-xattrs* and *--no-hard-links* leave things out on both sides.

	*-u* (*--unified*) puts "#" before each line, and adds a patch for *patch -p1* or *git apply*. It covers text
	files, symbolic links and the execute bit; only *git apply* can turn a directory into a file, or the reverse. A file
	that has a NUL byte or more than 16 MiB is only named, with the warning *not-in-patch*. On a terminal,
	control characters are escaped. *diff*(1) finds the hunks; where it needs over 5 seconds of CPU time,
	one hunk replaces the whole file.

*mount* [*--writable* [*--changes* _FOLDER_] [*--preset* _NAME_|*--level* _N_]] [*--foreground*] [*--allow-other*] [*-o* _LIST_] _IMAGE_ _DIR_
	Mount the image nosuid and nodev through FUSE, and return once it is mounted. It is read-only without
	*--writable*; see *WRITING THROUGH A MOUNT*. Users other than root need *fusermount3*(1). *unmount*, or
	*fusermount3 -u* _DIR_, ends the mount and its process. Reading a damaged
	block fails with EIO, and other files stay readable. *--foreground* stays until the mount ends or a
	signal ends it, and names such damage on standard error. For a program that reads files in order, as
	*tar* and *find* do, the next ones are read ahead.

	Only the user who mounted can enter, and can read everything. *--allow-other* lets all users in, and
	applies the image's owners and modes to all of them.

	*-o*, or *--options*, takes the words of *squashfuse*(1) with commas between them, and may repeat. A backslash
	quotes a comma.

	- *offset=*_N_ is *--offset*.
	- *subdir=*_PATH_ mounts that directory of the image.
	- *uid=*_N_ and *gid=*_N_ give every entry that owner and group.
	- *notify_pipe=*_FIFO_ and *notify_fd=*_N_ get an "s" once the image is mounted, or an "f" if that fails. If
	  nobody reads the FIFO yet, a process stays behind until someone does.
	- *timeout=*_SECONDS_ unmounts when no file has been open, and the kernel has asked nothing, for that long.
	  Opening a file is then slower.
	- The words that tune threads and caches, such as *max_threads=* and *kernel_cache*, have no effect.
	- Any other goes to libfuse, such as *noexec*, *fsname=*, *auto_unmount* or *allow_other*; see
	  *mount.fuse3*(8). Unlike *--allow-other*, that last lets all users read everything, unless
	  *default_permissions* is given too. *rw* does not make the mount writable.

	squashfuse's *-f* is *--foreground* here.

*unmount* [*--discard*] _DIR_
	End a mount that *mount* made. For a writable one, wait for the commit, show its summary and warnings,
	and exit with its status. *--discard* gives up all staged changes instead, those of earlier mounts too.
	A busy mount is an error, and stays as it is. Only root and the user who mounted may unmount.

*exec* [*--writable* [*--changes* _FOLDER_] [*--preset* _NAME_|*--level* _N_]] _IMAGE_ _DIR_ *--* _COMMAND_...
	Run _COMMAND_ so that it and its children see the image at _DIR_, which need not exist. This takes no FUSE,
	namespace or privilege; see *USING AN IMAGE WITHOUT A MOUNT*.

*scan* _FILE_
	List every image in a file, at any offset, with its size, format, codec and wrapper, the size limit and where
	it comes from, and the room that the image has to grow under *repack*.
	An image that lies inside another is not listed. One that is damaged or cut
	short gives a warning, and a file without any is an error. See *sqfsd-firmware*(7).

## The daemon

*status*
	Show the daemon that a job would go to: its version, workers, I/O back end, memory and job counts.

*jobs*
	List your jobs on the shared daemon, those that ended lately included. Root sees everyone's.

*wait* _ID_
	Follow a job to its end, and report and exit as its own command would have. Ctrl-C leaves it running.

*cancel* _ID_
	Stop a job, and wait until it has cleaned up. It is an error if the job has already ended otherwise.

*cache* [*clear*]
	Show the block cache, or empty it. It takes *--cache-dir* and *--cache-size*. See *sqfsd-cache*(7).

## The shell

*help* [_COMMAND_]
	List the commands, or the options of one.

*completion* _SHELL_
	Print the completion script for *bash*, *zsh* or *fish*. Installing sqfsd puts all three in place.

# OPTIONS

Options may stand anywhere before *--*, and cannot be abbreviated. *sqfsctl* _COMMAND_ *--help* lists those of
one command. A _SIZE_ is written 131072, 0x20000, 128K, 128k or 128KiB; K, M, G and T are powers of 1024.

A _GLOB_ is anchored at the root of the tree, so /proc, ./proc, proc/ and proc are the same. "\*", "?" and
"[...]" match within one name, and "\*\*/" matches any number of directories. Options that take a _GLOB_, and
*--exclude-from*, *--manifest*, *--put*, *--remove*, *--overlay* and *--layer*, can repeat. Of any other, the last one counts.

An option of *mksquashfs* or *unsquashfs*, such as *-comp*, gets an error that says what to use instead.

## Every command

*-h*, *--help*, *--version*
	Print the help or the version. With an image, *ls -l* and *du* take *-h* as *--human-readable*.

*--json*
	Print one JSON object in place of the result; see *JSON*.

*-q*, *--quiet*
	Show no progress and no summary. Warnings and errors stay.

*--strict*
	Fail, before any image is published, on whatever cannot be stored or restored, such as a POSIX ACL, and on an
	exclude or a sort line that matches nothing. Warnings that only point out what a stated rule did stay warnings:
	*cache*, *daemon*, *whiteout*, *container-image*, *converted*, *directory-kept*, *content-kept*, *stored-raw*, *other-format*,
	*other-filter*, *other-image*, *larger-dictionary*, *recompressed*, *unknown-limit*, *small-overlay*,
	*overwritten-in-place*, *stale-seal*, *seal-unchecked*, *new-root-hash* and *random-signature*.

*-f*, *--force*
	Replace an existing output.

*--system*, *--user*, *--private*
	Choose the daemon; see *WHICH DAEMON*.

## The job

*-j*, *--jobs* _N_
	Use at most _N_ workers, up to 1024. This also sizes the pool of a private daemon. 0 runs the serial
	reference. The default is a worker for each CPU that the daemon may use. A job uses fewer where memory is
	short; see *MemoryBudget=* in *sqfsd.conf*(5), whose default holds for a private daemon too.

*--io* *auto*|*uring*|*sync*
	Read and write through io_uring or with plain calls. *auto* takes io_uring where the host allows it.

*--idle*
	Give way to every other job on the daemon.

*--no-wait*
	Print the job's id and leave it running. This needs a shared daemon.

## Encoding

For *pack*, *build* and *repack*. The defaults of *repack* are the image's own settings.

*-c*, *--compressor* *zstd*|*gzip*|*xz*|*lzma*|*lzo*|*lz4*|*none*
	The default is zstd; see *CHOOSING A CODEC*. Mainline Linux cannot mount lzma.

*--preset* *fast*|*default*|*compat*|*high*|*small*
	Trade time for size, whatever the codec. *default* matches the size of mksquashfs on a typical tree, and
	*compat* differs from it only with lz4. *high* aims at the size of the library's highest level.
	*small* goes further and also stores files with like names together, so reading the
	whole tree is slower, and a piped or compressed tar is first copied to *$TMPDIR*.

*--level* _N_
	Exactly this level of the codec's library, in place of the preset's.

*-b*, *--block-size* _SIZE_
	A power of two from 4K to 1M; the default is 128K. Larger blocks compress better and make small reads
	slower. Linux cannot mount an image whose blocks are smaller than a page.

*--bcj* _ARCH_[,_ARCH_...]
	Branch filters that help xz with machine code: x86, powerpc, ia64, arm, armthumb, sparc, arm64, riscv. The
	kernel that mounts the image needs each one built in.

*--no-fragments*
	Give each small file a block of its own.

*--no-tail-packing*
	Keep the last, short block of a large file out of the fragments.

*--no-dedup*
	Store every copy of equal files.

*--exportable*
	Add the table that NFS needs to export the mounted image.

*--no-pad*
	Do not pad the image to a multiple of 4K. A loop device cannot read the end of such a file.

*--pad-to* _SIZE_
	Pad the image with zeros to a multiple of _SIZE_, from 1K to 1G, in place of 4K. *--no-pad* wins. Only for *pack*.

*--cache*, *--cache-dir* _DIR_
	Reuse the blocks that earlier builds compressed, from the default cache or from _DIR_, which is created.
	The image is the same with and without.

*--cache-size* _SIZE_
	Set the cache's limit, which then stays. A new cache has 4G.

## The source

With *repack*, these apply to what *--put*, *--overlay* and *--layer* add, and not to the image.

*--exclude* _GLOB_, *--exclude-from* _FILE_
	Leave out what matches, with all below it. _FILE_ has a pattern on each line, and "#" starts a comment
	line. A pattern that matches nothing gives a warning.

*--sort* _FILE_
	Store files from the highest priority down, to keep together what is read together. Each line has a path
	in the image and a priority from -32768 to 32767. What is not listed has its directory's, or 0. Only for
	packing a directory.

	A line may end with flags, which go before the other options and are inherited with the priority, as in
	*boot/vmlinuz 10 [dont\_compress,align=4K]*. They are *compress* and *dont\_compress*, *fragment* and
	*dont\_fragment*, *pack\_tail* and *dont\_pack\_tail*, *dont\_deduplicate*, *nosparse* (store blocks of zeros),
	*align=*_SIZE_ (a power of two up to 64M) and *group=*_NAME_ (share fragment blocks only within one of up
	to 64 groups). A file that is aligned, or compressed otherwise than the fragments, is in no fragment.
	An image does not record alignments, so a *repack* that edits it does not keep them.

*--files-from* _FILE_
	Pack only the entries of the source directory that _FILE_ lists, one path to a line, and the directories
	above them. A directory comes with all that is below it only if its line ends in a slash. A path must not
	lead through a symbolic link. Not for *repack*.

*--no-hard-links*
	Give each name of a file an inode of its own. An image still stores the content once. Also for *unpack*, but not
	for *repack*.

*--one-file-system*
	Keep mount points as empty directories.

*--read-holes*
	Read all of each file, for file systems that report holes where there is data.

*--ignore-zeros*
	Read past a tar's end marker, for joined tars, and accept a tar that has none.

*--refuse-empty*
	Fail if the source holds nothing. Not for *repack*.

## Container images

*--layer* _TAR_
	Apply a layer over the source or, with *repack*, over the image; see *CONTAINER IMAGES*.

*--platform* _OS_/_ARCH_[/_VARIANT_]
	Choose among the platforms of a container image, such as linux/arm64. It is an error if the image lacks it.

*--oci-config* _PATH_
	Store a container image's configuration, which has its command and environment, as a file of root's with mode 0644
	and time 0. _PATH_ counts from the container's root.

## The tree

These apply in this order, so a manifest wins over *--all-root*.

*--prefix* _PATH_
	Put the source under _PATH_ in the image.

*--all-root*, *--owner* _UID_:_GID_
	Give every entry to root, or to these ids.

*--mtime* _EPOCH_
	Set every time, in seconds since 1970. *$SOURCE_DATE_EPOCH* then clamps later times. The superblock's
	time is *--mtime*, else *$SOURCE_DATE_EPOCH*, else the newest entry's. Also for *unpack*.

*--no-xattrs*, *--xattrs-exclude* _GLOB_
	Leave out all extended attributes, or those whose names match. Also for *unpack*.

*--action* _RULE_
	Exclude, change or move the entries that pass some tests; see *sqfsd.actions*(5). It may be repeated. Only for
	packing a directory.

*--selinux* _FILE_CONTEXTS_
	Label the entries from a file_contexts file. This needs neither root nor SELinux on the host. The
	.homedirs, .local, .subs and .subs_dist files beside it count too. An entry that no rule matches keeps its
	label, or gets unlabeled_t.

*--manifest* _FILE_
	Add and change entries, such as devices and owners, without privilege. See *sqfsd.manifest*(5).

*--id-offset* _N_
	Add _N_ to every user and group id, as for a user namespace.

*--file-mode* _MODE_, *--directory-mode* _MODE_
	Change the permissions of all that is no directory, or of every directory. _MODE_ is as for *chmod*(1),
	such as 644 or go-w,a+rX. Setuid, setgid and the sticky bit change only if a clause says for whom.

*--xattrs-add* _NAME_=_VALUE_
	Give every entry this extended attribute, written as in *sqfsd.manifest*(5). One in user. goes only to files
	and directories. It is an error if an entry has it already.

## Reading

*--offset* _N_
	Where the image starts in the file. Without it, the file is searched; if it holds several images, the
	error lists them. In a UBI volume, it is where the image's first byte lies in the file. In a gzip stream, it
	counts as if the stream were expanded in its place. *scan* shows the number to give. If just one image lies
	outside such volumes and streams, that one is taken, and jobs give the warning *other-image*.

## Edits

For *repack*. *EDITING* below has the rules, and *sqfsd-firmware*(7) examples.

*--put* _HOSTPATH_:_IMAGEPATH_
	Add or replace a file. A new one belongs to root; a replaced one keeps its owner, mode and extended
	attributes. If a path holds a colon, start _IMAGEPATH_ with a slash.

*--remove* _PATH_
	Remove an entry and all below it. It is an error if there is none.

*--overlay* _DIR_|_TAR_
	Merge in a directory or a tar, with its whiteouts. For a container's layer, use *--layer*.

*--replace-image* _IMAGE_
	Put a whole new image into the wrapper. Any other edits apply to the new one.

## Sealing

For *pack*, *build* and *repack*; see *sqfsd-seal*(7).

*--verity*
	Write a dm-verity hash tree and its root hash beside the image.

*--sign-key* _FILE_, *--sign-cert* _FILE_
	Sign the root hash too, with a key and its certificate in PEM format. *verify* takes *--sign-cert* alone, and
	requires a signature by it.

*--ddi*
	Write the image, its tree and any signature as the partitions of one disk image.

*--architecture* _ARCH_
	Give these partitions the types for _ARCH_, as systemd spells it, such as x86-64 or arm64. The default is the host's.

*--root-hash* _HEX_
	*verify* requires this root hash.

## The output

*--keep-unchanged*
	If the existing output already has the new image's bytes, leave it untouched.

*--tar*
	*unpack* writes a tar.

*--no-owners*
	*unpack* leaves what it makes to the caller, without set-user-id and set-group-id bits, and does not warn of that.

*--keep-going*
	*unpack* to a directory leaves out an entry that cannot be written, with a warning. Damage in the image is
	still an error.

*--max-size* _SIZE_
	Refuse a larger output file, and say by how much it is over. Files beside it do not count.

*--erase-block* _SIZE_
	The erase block size of the device's flash, from 4K to 2M, in place of the guess. *repack* puts an overlay
	marker there, *verify* requires one, and *scan* counts the room with it. See *sqfsd-firmware*(7).

*--dry-run*
	Do all the work but publishing, say what would change, and exit as the real run would. *repack* counts
	the entries that are added, replaced (by another type, content, target or device), changed (in mode, owner, time
	or xattrs alone) and removed, and lists the first 100 of each, without what lies below a listed directory that
	comes or goes. It gives the old and new sizes, the wrappers to update, the size limit and whether the result
	fits. It needs room for a temporary file, and does not use the cache.

	*pack* and *build* compare in the same way with the image that they would replace. If there is none, they list
	all that they take in, up to 256 KiB of paths.

*--image-only*
	*repack* writes the image without its wrapper, and converts an old or vendor format to 4.0.

# CHOOSING A CODEC

[[ *Purpose*
:[ *Choose*
|  Most images: small, and fast to read
:  zstd, the default
|  Images that are built many times a day
:  *--preset fast*, or the cache; see *sqfsd-cache*(7)
|  The fastest packing and reading
:  *-c lz4*
|  The fastest reading, packed once
:  *-c lz4 --preset small*
|  The smallest download, or tight flash
:  *-c xz --preset small -b 1M*, and *--bcj* for the target's processor
|  Every kernel and every reader
:  *-c gzip*
|  A kernel that has only lzo
:  *-c lzo*
|  A vendor's kernel that has only lzma
:  *-c lzma*; mainline Linux cannot mount it

The target's kernel must have the codec built in, and each BCJ filter too. xz
reads about five times slower than zstd. Larger blocks shrink an image, but a
small read then expands a whole block: keep 128K for a root file system.

## Presets and levels

The default preset aims at the size that mksquashfs gives by default, in less
time. *fast* gives up size for speed; *small* takes five to twenty times as long
as the default, and for lz4 far longer. *--level* overrides the preset, and
hands every block to the codec's library at exactly that level.

The default wins on a whole root, and loses a little on some kinds of data, which *sqfsd-compat*(7) lists.
*compat*, which the front ends use, compresses as the default does, except that lz4's tables get HC.

*high* aims at the size of the highest level in the table below, and keeps the files in their order. For gzip
it is that level. For lzo it is the default, and for lz4 a parser of sqfsd's own that comes within 0.01% of level 12 on a
whole root. For the others it is sqfsd's own parser with a longer search.

[[ *Codec*
:[ *fast*
:[ *default*
:[ *small*
:[ *Levels*
|  zstd
:  level 3
:  own parser
:  own parser or level 22
:  -131072 to 22
|  xz, lzma
:  level 1
:  own parser
:  own parser or level 9e
:  0 to 9
|  lzo
:  lzo1x_1
:  own parser
:  own parser or level 9
:  1 to 9, of lzo1x_999
|  gzip
:  level 1
:  own parser
:  level 12
:  1 to 12, of libdeflate
|  lz4
:  level -3
:  level 0
:  own parser or level 12
:  -65536 to 12; HC from 3

Without libdeflate, or with a window under 32K, gzip is zlib's: its levels end
at 9, which is then the default.

sqfsd's own parsers write the standard formats. With *small*, the library compresses each block too, and the shorter
result is kept; with gzip it works alone.

# EDITING

Edits apply in this order, wherever they stand on the command line:

. Each *--put*.
. Each *--remove*.
. Each *--overlay*.
. Each *--layer*.
. The options for the tree. *--all-root*, *--mtime* and *$SOURCE_DATE_EPOCH* apply to the whole image. A
  *--manifest* can set the owner and mode of a file that was just put, and make symlinks and devices; see
  *sqfsd.manifest*(5).

If a later edit removes or replaces what a *--put* added, the warning *put-undone* names it; with *--strict* that
is an error. So to replace a whole directory, *--remove* it and add the new one with *--overlay*. With no edit,
the output is a copy of the input.

## What an edit changes

- Symlinks on the way are followed inside the image: with _lib -> usr/lib_, _lib/x_ means _usr/lib/x_. A
  symlink at the end of the path is itself removed or replaced, so putting _/bin/sh_ leaves _busybox_ alone.
- Directories on the way keep their owner, mode, time and extended attributes. Missing ones are made with
  mode 0755 and time 0, and belong to root, unless a later edit brings that directory itself.
- A new file belongs to root, and has the host file's mode and time but no extended attributes. A replaced file
  keeps its owner, mode and extended attributes, and takes the host file's time. A pipe, such as _/dev/stdin_,
  counts as a file with mode 0644 and time 0.
- A file never replaces a directory by *--put*. An image path that ends in a slash gets the host file's name
  added. A host directory is merged into the image path, each file by the rules above. Its hard links stay
  linked unless those rules give them different metadata.
- Of several hard links, only the one that is named changes.
- Content that has no name any more is left out of the output, also where it shared a block with other
  files. If a hard link or an equal file keeps it, the warning *content-kept* names that file. Bytes that
  had no name in the input either can stay at the end of a shared block; *-c* or *-b* leaves those out too.
- A *--remove* of something that is not there is an error. Its path is a name, not a pattern.
- *--exclude* applies only to what *--put*, *--overlay* and *--layer* add, and is an error without them.

## Overlays

An overlay is a directory or a tar. Its entries keep their own owner, mode, time
and attributes. Its whiteouts never hide its own entries. A hard link in a tar must have its target in that tar.

[[ *In the overlay*
:[ *In the image*
|  _.wh.NAME_, or _NAME_ as character device 0:0
:  _NAME_ is removed, if it is there
|  A directory with _.wh..wh..opq_ or the attribute _overlay.opaque_
:  It replaces whatever had its name
|  Any other directory with entries
:  They are merged in, through a symlink if the image has one there. The directory keeps the image's metadata; the warning *directory-kept* says when the overlay's owner or mode differs
|  An empty directory
:  It takes the overlay's metadata, unless the image has a symlink there, and keeps its entries
|  An entry with _overlay.redirect_ or _overlay.metacopy_
:  An error, because its content is not in the overlay

# CONTAINER IMAGES

*pack* and recipes take these sources, unless a file has that very name:

[[ *Source*
:[ *As saved by*
|  *oci:*_DIR_[*:*_TAG_]
:  *skopeo copy* to oci:, *umoci*, *podman save --format oci-dir*
|  *oci-archive:*_FILE_[*:*_TAG_]
:  *skopeo copy* to oci-archive:, *podman save --format oci-archive*
|  *docker-archive:*_FILE_[*:*_TAG_]
:  *docker save* from version 1.10 on, *podman save*

The image gets the container's root file system, with its owners, devices, attributes and hard links. That needs no
privilege, and no layer is unpacked to disk. The bytes are the same from all three forms, however the layers are
compressed. Fetching is the job of *skopeo*(1):

	skopeo copy docker://debian:12 oci:debian++
	sqfsctl pack oci:debian debian.sqfs

_TAG_ is a whole name such as debian:12, its last part, or a digest that an error lists. Without it there must be one image, and
without *--platform* one platform whose layers are present; otherwise the error lists the choices. The host's own platform
is never assumed. Of manifests that differ only in how their layers are compressed, the first whole one is taken.
Attestations and signatures are passed over unless they have a tag of their own, and are not checked.

The size and digest of each blob that is used are checked, and each layer's digest in the configuration too. A blob
that is missing or damaged is an error that names it. Blobs may be symlinks; if they lead to where the system's daemon
cannot see, such as /home or /tmp, use *--private*.

_FILE_ may be compressed, or *-* for standard input; it is then first copied to *$TMPDIR*. So is the content of a piped
*--layer*, and that of compressed layers with *--preset small* or *--sort*, or with *--no-hard-links* if they have any. Without a prefix, the blobs are packed as
plain files, with the warning *container-image*.

## Layers

An image's layers, and then each *--layer*, apply by the rules of the OCI image specification. A tar that is the
source counts as the lowest layer. What a later layer deletes or replaces is in no block of the image.

- _.wh.NAME_ deletes _NAME_, and _.wh..wh..opq_ all that its directory holds. Neither hides its own layer's entries.
- A path follows the symlinks on its way, within the tree. A directory that no member describes has mode 0755 and time
  0, and belongs to root.
- *--exclude* matches a member's own path, and not where symlinks lead it. A hard link to an excluded file stays.

The rules of *--overlay* differ:

[[ *In the tar*
:[ *--overlay*
:[ *--layer*
|  A directory with a new owner or mode
:  Keeps the old, unless it is empty in the tar
:  Takes the new
|  A hard link to a file below
:  An error
:  Links to it
|  A directory where there was a symlink
:  Writes through the link
:  Replaces the link
|  The markers of overlayfs
:  Delete
:  Are stored as they are

# OUTPUTS

An existing output is refused without *--force*, before the source is read. After an error, a cancel, a full
disk or a crash, the previous file is intact. A symbolic link is followed. A replaced file keeps its mode and
owner, and a new one follows the umask. An error that comes after the rename, such as a directory that cannot be
synced, leaves the whole new file in place.

A pipe, a character device or *-* gets the finished image as a stream. Until then it is staged in the daemon's
*$TMPDIR*, /var/tmp or /tmp.

For a block device the image or tar is staged there too, and copied once it is complete and known to fit, with the
superblock last. So the old content survives bad input, a cancel and a device that is too small, but not a crash or a
write error during the copy. If the staging area runs out of room, the job goes on in place on the device, with a
warning of the kind *overwritten-in-place*; a failure after that leaves no image on it. It fails instead, and leaves the device
as it was, for *repack*, if the input is a block device too, or if the shell opened the device with >.
Where the job may go on in place, memory without a size limit, such as ramfs, is out of room at 64 MiB.
A tar on standard output is never staged.

Results go to standard output, and warnings and errors to standard error. So does the progress bar, if that is
a terminal. When standard output carries an image or a tar, the summary goes to standard error too. Control
characters and invalid UTF-8 in file names are shown as \\xNN.

# UNPACKING

Nothing is written outside _DIR_, whatever the image or _DIR_ holds: no symbolic link is followed, and no
existing file is opened. _DIR_ takes the owner, mode and time of the image's root, unless only chosen paths are
unpacked; directories that were already there above those paths keep theirs. A _PATH_ that matches nothing is an
error. *--force* does not replace a directory that holds something with an entry of another type.

*--force* makes each new entry under a name that ends in .sqfsd-tmp, and replaces the old one only when the new one
is complete. So the old one stays if the new one is left out, damaged or canceled, and the disk needs room for both
meanwhile. A daemon that is killed can leave such names behind.

After a failure or a cancel the error says how many entries were written. They stay, and each of their files is whole;
new directories are left with mode 0700. A _DIR_ that was created and is still empty is removed, except with
*--no-wait*. A tar file appears only when it is complete. A tar on a pipe stops in
the middle of an entry, so that its reader fails too.

The tar is POSIX pax with numeric owners, SCHILY.xattr attributes, and GNU's long names and sparse files. Extract
it with *tar --xattrs --xattrs-include='\*' -xpf*.

What the host refuses gives these kinds of warning:

[[ *Kind*
:[ *Meaning*
|  owner, mode, time, xattr
:  The entry is there without it.
|  set-id
:  A file that did not get its owner was left without its set-user-id and set-group-id bits.
|  device, file-type
:  A device node, or a type that the file system lacks, was left out.
|  name, name-clash
:  The file system does not allow the name, or takes it for another's, as FAT does with A and a. The entry and all below it were left out.
|  hard-link
:  The name is a copy, as happens across mounts. Later names link to the copy where they can.
|  write
:  With *--keep-going*, the entry could not be written, as when the disk is full, and was left out.
|  socket
:  A tar cannot hold it.

# WRITING THROUGH A MOUNT

*mount --writable* takes a bare image, or one inside any file that *repack* can update. Changes are staged in the folder
_IMAGE_.changes, or the one that *--changes* names; see *sqfsd-staging*(7). The image stays as it is until the *commit*, a
repack that the mount's server runs once it is unmounted, as the user who mounted. It copies unchanged blocks, and
replaces the image whole or not at all. With no change, the image is untouched. New blocks are compressed with the image's settings, or by
*--preset* or *--level* if *mount* or *exec* is given one.

Owners, modes and extended attributes are recorded, and not applied to the host, so the user who mounted can change
any file and give it any owner. New entries belong to whoever makes them. Linux still keeps device nodes, and
*trusted.* and *security.* attributes, for root to make. There are no ACLs beyond the mode and no access times, and the commit keeps times
to the second. *df* shows the room in the staging folder; whether the result fits its firmware shows only at the commit.
The *-o* words *ro*, *subdir*, *uid*, *gid* and *timeout* are refused, and so is a second writer.

Linux also applies its own rules to a user who is not root. Writing to a file clears its setuid bit, and another owner's
setuid file or symlink cannot be hard-linked. Setting an ACL on another owner's file is refused, so *sed -i* and *cp -a* say
"preserving permissions: Operation not permitted" there, and *cp* exits with 1, although both go on to set the mode. *install*,
*tar* and *rsync* do not complain.

[[ *The mount ends by*
:[ *Its changes are*
|  *unmount*
:  Committed. Interrupting *unmount* ends only the waiting.
|  *fusermount3 -u*, *umount*
:  Committed in the background. *flock* _IMAGE_ *true* waits for that.
|  SIGTERM, SIGINT, SIGHUP, SIGQUIT
:  Left staged, with the warning *not-committed*. _DIR_ is detached at once, and open files work until the last is closed, or a second signal comes. During a commit, a signal cancels it.
|  SIGKILL, a crash
:  Left staged, with all that was written to files since closed or synced. *unmount* then removes the dead mount, and exits with 1, even with *--discard*.
|  a power cut
:  Left staged, as far as they were synced.

If the mount is also visible elsewhere, through a bind mount or in another mount namespace, the commit follows the
last unmount, and *unmount* of an earlier one says so and exits with 1.

After a failed commit the changes stay staged too, and the reason is in the file *failure* in their folder. If nobody was
waiting, it also goes to the system log. The next *mount --writable* goes on from staged changes, with the warning
*resumed*, and gives that reason as the warning *commit-failed*.

# USING AN IMAGE WITHOUT A MOUNT

*exec* preloads a library into the command, which hands file calls below _DIR_ to *sqfsctl*. Programs, scripts and
libraries can be run from the image. The command can read everything in it, but cannot open its devices. Absolute
symbolic links lead to the host's files, as in a mount.

*exec* exits with the command's status, or 128 plus the signal that ended it; with 127 if it is not found, and 126 if it
cannot be run. It passes on SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM and SIGWINCH.

With *--writable*, changes are staged as in a mount, and committed if the command exits with 0. Otherwise they stay
staged, with the warning *not-committed*, and the next writable *exec* or *mount* goes on from them. If a process that
outlives the command has a file open for writing, *exec* waits 5 seconds for it to be closed, and then fails without a commit.
It cannot tell on a file system without leases, such as NFS, nor of a file that is opened only later.

*Opening a file expands all of it*, apart from its holes, so reading one byte of a large file costs as much as
reading the whole. A file of up to 256 MiB goes to memory, and a larger one to *$TMPDIR* or /var/tmp.
The latest copies are kept: 64 MiB of small ones, and two above 32 MiB. Opening a file for writing stages all of
it, unless it is truncated. A descriptor that was opened before a file's first change keeps the old content and does not
share its locks. Damage anywhere in a file fails its opening with EIO, and a size above *ulimit -f* with EFBIG.
A copy outside memory cannot be sealed: a write by way of /dev/stdin or /proc/_PID_/fd, as root, changes it for later readers.

These do not see the image. If _COMMAND_ itself is of the first two kinds, *exec* gives the warning *not-preloaded*.

- Programs that are linked statically, use another C library than the host's glibc, are built for another processor or
  word size, or are setuid, setgid or have capabilities.
- Programs that make their own system calls, as those written in Go do.
- Processes that change to another user or root directory, mount a /tmp or /dev/shm of their own, or outlive the command.
- io_uring, inotify, *getdents*(2), Unix sockets, and what glibc opens for itself, such as locales and message catalogues.

If such a program, run by root, creates a file in a working directory that is in the image, the file is lost and *exec* fails.

_DIR_ shows in a listing of its parent only if it exists there. If it does, each call on a path outside it costs one more
*stat*(2), and it should be empty: a symbolic link from outside finds the host's files in it first. Directories above it that
are missing appear read-only, with nothing else in them. *exec* cannot run under another *exec*.

It sets *LD_PRELOAD*, *LD_AUDIT*, *GLIBC_TUNABLES* and *SQFSD_EXEC*, also for a child whose environment was cleared. Its
private folder is in the first of *$TMPDIR*, /tmp, /var/tmp and /dev/shm that allows running programs and has a path
short enough for a socket. A second one holds only empty files and directories, and takes /dev/shm before /tmp. Set
*$TMPDIR* where a logout empties /dev/shm (*RemoveIPC=* in *logind.conf*(5)). If *exec* is killed, the next run removes both.

# VERIFYING

*verify* stops at the first fault in a table, and gives the path at which it found it. It tries every data block
before it fails, and then names the files of the damaged ones: up to 16 KiB of paths, and a count of the rest.

What it can see in a block depends on the codec. gzip and xz blocks carry a checksum. In zstd, lz4, lzo and lzma
blocks a changed byte often still decodes, and in blocks that are stored raw it always does. To be sure of every
byte, seal the image; see *sqfsd-seal*(7).

A sound image can give these kinds of warning. With *--strict*, each is an error.

[[ *Kind*
:[ *Meaning*
|  old-format, vendor-format, legacy-lzma
:  Mainline Linux cannot mount it.
|  small-blocks
:  Blocks are below 64 KiB, and Linux needs them to be at least a page.
|  no-padding
:  The file ends before the next multiple of 4 KiB, so a loop device loses the last tables.
|  compressor-options, unmountable-block
:  Linux refuses the options block, or an xz block's checksum, filter or dictionary.
|  unsquashfs-refuses, grown-metadata, short-metadata
:  Linux reads it, but other readers may not.
|  link-count, unreachable-inodes, unused-metadata
:  The tables hold a wrong count, or something that nothing refers to.

# OTHER WARNINGS

Warnings that belong to one feature are named where it is described. These are the rest:

[[ *Kind*
:[ *Meaning*
|  unmatched-exclude, unmatched-sort
:  An exclude pattern, or a line of the sort file, matches nothing.
|  posix-acl, xattr-namespace
:  An ACL, or an attribute outside user., trusted. and security., was left out.
|  xattrs-unread
:  Without /proc or *unshare*(2), the attributes of symbolic links and special files could not be read.
|  time-range
:  A time before 1970 or after 2106 became the nearest that can be stored.
|  replaced-directory, replaced-content
:  A later member of a tar replaced a directory with all in it; or a file, whose content is still stored in the image.
|  unresolved-link
:  A hard link was left out, as its target is excluded or missing.
|  after-end-marker
:  What follows the end marker of a layer's tar was left out.
|  output-owner
:  The output could not keep the owner of the file that it replaced.
|  unknown-wrapper
:  The file around the image is of no known kind, so a checksum or signature in it may now be wrong.
|  damaged-image
:  *scan* left out an image that cannot be read.
|  changes-left
:  Staged changes were committed, but their folder could not be removed.
|  changed-version
:  *Keep=* did not delete an old version, as it was changed after its build.
|  on-change-running, on-change-active
:  A unit of *OnChange=* was not started, as it is still running, or as *RemainAfterExit=* keeps it active.
|  on-change-untracked
:  The units of *OnChange=* that are due could not be recorded, so one that fails may not be tried again.
|  not-moved
:  A move action was not carried out; see *sqfsd.actions*(5).

Only the options that the front ends use give the following. Of these, only *pseudo-user-xattr* is an error for a strict job.

[[ *Kind*
:[ *Meaning*
|  manifest-yields
:  A pseudo file was ignored, as the source has an entry of that name.
|  unmatched-pseudo
:  A line of type m names no entry.
|  pseudo-user-xattr
:  A user. attribute was left out, as the entry is neither a file nor a directory.
|  link-to-host
:  A line of type l took the host's file, though the image has another at that path.
|  renamed-source
:  More entries got a new name than the job's details list.
|  missing-filter
:  liblzma lacks a BCJ filter, so no block has it.

# WHICH DAEMON

Root's jobs go to the daemon on the system bus and other users' to the one on their own bus, if it runs or can
be activated. Otherwise *sqfsctl* starts a private daemon, which runs under the caller's limits and priority
and ends with the command. A shared daemon that fails to start or to answer gives a warning.

It also goes private wherever a shared daemon might give another result: under fakeroot or pseudo, in a chroot
or another user namespace, with groups that the daemon lacks, or against another version.

# JSON

With *--json*, a command prints exactly one object, on failure too. Later versions may add members. Sizes are
in bytes. A string that is not UTF-8 has U+FFFD for each bad byte, and a twin member _NAME_\_base64 with the
exact bytes. When standard output carries an image or a tar, the object is all that goes to standard error.

Every object has:

*ok*
	false if the command failed.

*warnings*
	An array of objects with *kind* (a stable name), *message*, *example* and *count*.

*error*
	On failure, an object with *code* (an errno name such as "ENOSPC") and *message*.

## Jobs

Once a job has ended, *pack*, *unpack*, *repack*, *verify*, *build* and *wait* add the members below, and
*cancel* all but the first. With *--no-wait* there are only *daemon* and *id*.

*daemon*
	"system", "user" or "private".

*id*, *kind*, *state*
	The job's number; "pack", "unpack", "repack" or "verify"; and "done", "failed" or "canceled".

*input*, *output*, *seconds*
	The names of its files (*output* may be null), and how long it ran.

The job's figures follow as numbers; *io.sqfsd1*(5) lists them for each kind. Those of a pack are:

*entries*, *inodes*, *files*, *directories*
	What the image holds. Hard links are several entries and one inode.

*content_bytes*, *image_bytes*, *output_bytes*
	The size of all files, of the image, and of the file that holds it.

*duplicate_files*, *duplicate_bytes*, *hole_bytes*
	What took no room: copies of earlier files, and blocks of zeros.

*fragment_blocks*, *fragment_read_backs*, *data_read_backs*
	Fragment blocks written, and blocks read back from the image to compare a possible duplicate.

*cache_hits*, *cache_misses*
	Blocks that the cache had, and that it lacked.

*ring*, *workers*
	1 if the job used io_uring, and how many workers it could use.

*unchanged*
	1 if the output was left untouched.

A container image adds *layers*, their number, and *manifest_digest* and *config_digest*, such as "sha256:...". The
archives of Docker before version 25 and of Podman hold no manifest, and so give no *manifest_digest*.

A sealed image adds *seal* ("beside", "appended" or "partition") and *root_hash*. A job that was asked to seal adds *sha256*, of
its output file. A verify adds *root_hash_checked*, *signed* and *signature_checked*, each 1 or 0.

A repack and a verify add *wrapper*, the kinds that were updated or checked, outermost first, and
*limit_source*, where the file's size limit comes from, or null. The limit is then in *limit_bytes*. With
*--dry-run*, also of a pack, there are *fits*, 1 or 0, and the arrays of paths *added*, *replaced*, *changed* and *removed*, with
their full counts in *entries_added* and so on. The paths are escaped as on a terminal.

*build* adds *recipe*, the path of the recipe, and the arrays *started* (units) and *deleted* (files of old versions).
With *Keep=* it adds *version*, the number in *output*. A dry run has *would_start* and *would_delete*, and no
*deleted*. *watch* prints one such object for each build, a line each, and one of its own when it ends.

An unpack gives *entries* and *content_bytes* for what it wrote, *fragment_blocks_read*, and with *--tar*
*tar_bytes*. Without it, *files*, *directories*, *symlinks*, *devices*, *fifos*, *sockets* and *hard_links* count
what was made.

A verify gives *entries*, *inodes*, *image_bytes*, *blocks* (the distinct data and fragment blocks) and *raw_bytes*
(the size of those that are stored uncompressed, in which no damage can show). If blocks are damaged, it adds *damaged_blocks* and *damaged_files*.

## scan

*scan* gives *file*, *file_bytes* and the array *images*. Each object has:

*offset*, *image_bytes*
	Where the image starts, and its size without padding.

*version_major*, *version_minor*, *big_endian*, *magic*, *compressor*, *block_size*, *inodes*
	Such as 4, 0, false, "hsqs" and "xz". *compressor* is what the blocks hold, which on a
	vendor's image may not be what the superblock says.

*wrapper*
	An array of what surrounds the image, outermost first, from "fwx0", "trx", "uimage", "fit", "ubi", "gzip",
	"tplink-v1", "tplink-v2", "tplink-v3", "safeloader", "w54g", "chk", "dni", "seama",
	"sysupgrade-tar", "tar", "sif", "rauc", "appimage", "partition-table", "deadc0de", "dm-verity" and "unknown".
	It is empty for a bare image.

*room*
	The bytes by which the image can grow, or null if the file can simply grow with it.

*limit_bytes*, *limit_source*
	The bytes of the partition or other space that has to take the image, and where that figure comes from, in
	words. Both are null if no limit is known.

*refusal*
	Why *repack* cannot update the wrapper, or null.

## ls, cat, info, du, diff, mount, unmount, exec and help

An _entry_ is an object with *type* ("directory", "file", "symlink", "block-device", "char-device", "fifo" or
"socket"), *mode* (the permission bits as a number), *uid*, *gid*, *mtime*, *size*, *inode*, *links* and *xattrs* (an array
of objects with *name* and *value*). A link adds *target*, and a device *major* and *minor*.

*ls* gives the array *entries*, each also with *name* and *path*. It does not take *--manifest* with *--json*.

*cat* gives *path*, *size* and *content*, for a file of up to 64 MiB.

*info* gives *version_major*, *version_minor*, *magic*, *big_endian*, *vendor_lzma*, *compressor*, *compressor_options*
(text, or null), *block_size*, *mtime*, *offset*, *image_bytes*, *file_bytes*, *content_bytes*, the array *flags*, and two
objects. *bytes* has *superblock*, *data_blocks*, *fragment_blocks*, *inode_table*, *directory_table*, *fragment_table*,
*export_table*, *id_table* and *xattr_table*, which add up to *image_bytes*. *counts* has *inodes*, *directories*,
*files*, *symlinks*, *devices*, *fifos*, *sockets*, *hard_links* (names beyond an inode's first), *fragment_blocks*,
*ids* and *xattr_sets*.

*du* gives the array *entries*, each with *path*, *type*, *stored_bytes* and *expanded_bytes*. The first is _PATH_, whose
stored bytes add up with *metadata_bytes* and *other_bytes* to *image_bytes*.

*diff* gives *same* and the array *differences*. Each has *path*, *change* ("added", "removed" or "changed"),
*aspects* (an array of what differs), and *old* and *new*, which are entries or null. A directory's entries
have the *inode* 0. *-u* adds *patch*, which may be empty.

*help* gives the array *commands*, each with *name*, *operands* and *summary*. For one command it gives those three
and the array *options*, each with *name*, *letter*, *argument* and *summary*.

*mount* gives *mount_point* and, without *--foreground*, the *pid* of the process that serves it.

*unmount* gives *mount_point*, *image* and *writable*. For a writable mount it adds *committed*, and if a job ran, what *repack*
gives. So does *mount --writable --foreground*, unless *unmount* ended it.

*exec* gives the command's *exit_status*, and if a commit ran, what *repack* gives. The object follows the command's own output.

## status and jobs

*status* gives *daemon*, *version*, *pid*, *workers*, *io* ("uring" or "sync"), *io_error* (why not "uring", or
null), *memory_budget*, *memory_granted*, *jobs_running*, *jobs_queued*, *jobs_done*, *jobs_failed* and
*jobs_canceled*.

*jobs* gives the array *jobs*. Each object has *id*, *kind*, *state* (which may also be "queued" or "running"),
*input*, *output*, *seconds*, *uid*, *detached*, *bytes_done* and *bytes_total* (0 while it is unknown).

# LIMITS

Input past one of these is refused with an error that names it.

[[ *What*
:] *At most*
|  Bytes in a name
:  256
|  Directories above an entry
:  2048
|  Bytes in the target of a symbolic link
:  4095
|  Distinct user and group ids together
:  65535
|  Bytes in the name of an extended attribute
:  255
|  Bytes in its value
:  65536
|  Entries in an image
:  2147483647
|  Major number of a device
:  4095
|  Minor number of a device
:  1048575
|  Blocks in a file (8 TiB with blocks of 128K)
:  67108864
|  Fragment groups
:  64
|  Bytes that a file is aligned to
:  67108864
|  Layers
:  1024
|  Entries in the indexes of one container image, nested at most 8 deep
:  1024
|  Bytes in one of its JSON documents
:  4194304
|  Bytes in all of them that are read
:  16777216
|  Nested groups in a regular expression
:  64
|  Its size, with each repetition written out
:  8192
|  Images that a search of one file finds
:  256
|  Bytes that a search decodes from gzip and UBI
:  4 GiB
|  Bytes that a gzip stream expands to, beyond 200 for each that has been read
:  512 MiB
|  Bytes of extended attributes read from one inode
:  16 MiB
|  Symbolic links followed in one path
:  40

A regular expression cannot have back-references, such as \\1.

A search opens at most 64 gzip streams and UBI images, nested at most 4 deep, and passes over any others.

A file that changes between the scan and the moment when it has been read is an error. Empty files are looked at
again once all other content is stored. One that has grown is an error, and so is one that reports a size of 0 but has
content, as in /proc; one that was only touched or removed, as locks are, is stored as it was scanned.
A change is seen by the file's size and times, so these go unseen: writes through a shared mapping
(*mmap*(2)), a write of the same size within one tick of the file system's clock, one to a hard-linked file whose
modification time is then set back, a write by another NFS client
while the attributes are cached, and entries that are added after their directory was listed. To be sure, pack
a snapshot.

SquashFS holds times in whole seconds from 1970 to 2106, and extended attributes in the user, trusted and
security namespaces. It cannot hold POSIX ACLs. What falls outside these gives a warning.

A tar's global pax headers, such as the comment of *git archive*, are skipped; each entry's own header counts.

# UPGRADING FROM 1.0

These results differ from those of sqfsd 1.0. *sqfsd-compat*(7) has the same list for the front ends.

- *--strict* fails on an exclude or a sort line that matches nothing.
- A file that is empty when it is scanned and has content later, as those of /proc do, is an error. 1.0 packed it as empty.
- *repack* renews the seal of a sealed image, also where that lies in files beside it. So editing a signed image needs
  *--sign-key* and *--sign-cert*, and *--image-only* leaves the seal behind; see *sqfsd-seal*(7).
- An output to a block device is staged in *$TMPDIR* first; see *OUTPUTS*.
- *-h* among other letters is not the help: *ls -lh* prints sizes with units, as *ls -l -h* _IMAGE_ does, and *pack -qh* is wrong usage.

# EXIT STATUS

0 if the command is done, 1 if it failed, and 2 for wrong usage. *diff* follows *diff*(1), and *exec* its command.

Wrong usage is what the command line alone shows, such as *-c gzip --level 19* or *--private --no-wait*. A setting
that does not suit the image or the recipe is a failure.

Ctrl-C, SIGTERM or SIGHUP cancels the job. *sqfsctl* waits until the daemon has cleaned up and then ends by
that signal, so a calling script stops too. A second Ctrl-C ends it at once.

# ENVIRONMENT

*SOURCE_DATE_EPOCH*
	No time in the image is later than this one.

*SQFSD_DAEMON*
	The program to start as a private daemon. Without it, *sqfsctl* looks relative to itself, and then where
	sqfsd was installed.

*XDG_CONFIG_HOME*
	Holds the user's recipes, in sqfsd/recipes.

# EXAMPLES

Pack a root file system as small as it gets:

	sqfsctl pack rootfs root.sqfs -c xz --preset small -b 1M --bcj x86

Pack a running container's files from a pipe:

	podman export web | sqfsctl pack - web.sqfs

Extract the configuration files alone:

	sqfsctl unpack root.sqfs out 'etc/\*\*/\*.conf'

Edit an image without root, and keep its owners, devices and extended attributes:

	sqfsctl ls --manifest root.sqfs >root.manifest++
	sqfsctl unpack root.sqfs tree++
	$EDITOR tree/etc/motd++
	sqfsctl pack tree new.sqfs --all-root --manifest root.manifest

The manifest restores each mode and time too, so files can be made readable or writable for the edit. To remove
an entry, delete its lines as well.

Change one file in a router's firmware:

	sqfsctl repack firmware.bin new.bin --put banner:/etc/banner

# SEE ALSO

*sqfsd*(8), *sqfsd.recipe*(5), *sqfsd.manifest*(5), *io.sqfsd1*(5), *sqfsd-firmware*(7), *sqfsd-seal*(7), *sqfsd-format*(7),
*sqfsd-design*(7)
