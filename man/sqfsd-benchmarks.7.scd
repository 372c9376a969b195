sqfsd-benchmarks(7)

# NAME

sqfsd-benchmarks - how fast sqfsd is, how that is measured, and what to choose

# SYNOPSIS

*./dev bench* [_OPTION_...] [_STUDY_...]

# WHICH CODEC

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
reads about ten times slower than zstd. Larger blocks shrink an image, but a
small read then expands a whole block: keep 128K for a root file system.

# PRESETS AND LEVELS

The default preset aims at the size that mksquashfs gives by default, in less
time. *fast* gives up size for speed; *small* takes five to twenty times as long
as the default, and for lz4 far longer. *--level* overrides the preset, and
hands every block to the codec's library at exactly that level.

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
:  level 6 for text, else 5
:  level 12
:  1 to 12, of libdeflate
|  lz4
:  level -3
:  level 0
:  level 12
:  -65536 to 12; HC from 3

Without libdeflate, or with a window under 32K, gzip is zlib's: its levels end
at 9, which is then the default.

sqfsd's own parsers write the standard formats. The libraries' match finders
serve streams, and pay for a search at every position. A block is all there from
the start, so sqfsd links its positions in three quick passes and searches only
where a match can shorten the result. The codec's library expands every such
block before it is stored, and compresses it itself if the bytes differ. With
*small*, both compress the block and the shorter result is kept.

The effort, xz's literal model and the BCJ filter are chosen for each block from
its bytes alone. A filter is chosen by counting the calls whose targets it would
make repeat, so a block is not compressed once for each filter.

# METHOD

The tree is a Debian 12 root made by mmdebstrap, unless *--tree* names another.
It is copied to a tmpfs, as a directory and as a tar, and outputs go there too.
Every tool uses all CPUs, 128K blocks and its default level.

A time is the wall time of the whole command. For sqfsctl that includes starting
a private daemon, with the cache off. Each command runs three times, and a short
one until it has taken two seconds. A verdict compares medians from one run of
the suite: speed against the fastest peer, whichever source it read, and size
against the smallest peer's image. Times from different runs or machines do not
compare.

No time counts until the last output of that command has been compared with its
source, through unsquashfs, sqfs2tar or tar. Peers answer for names and content.
When the suite runs as root, sqfsd also answers for modes, owners, times,
devices, hard links and extended attributes. The *growth* study checks names and
runs *sqfsctl verify* instead. A peer that fails is noted and left out.

Peak memory is the largest process's resident set. For sqfsctl the peak of
*sqfsctl status* is added, to stand for the client.

A peer that comes with other codec libraries gets those of sqfsd preloaded,
unless *--own-libraries* is given. backhand is linked statically and keeps its
own. The report lists each tool's version and libraries.

*./dev bench* installs Debian's squashfs-tools, squashfs-tools-ng and squashfuse.
For newer ones, and for backhand, put the programs into a folder and name it
with *--peer-dir*.

# STUDIES

*peers*, the default, stands for the first five; *all* for every one. Studies of
one run share their measurements, so name them together.

*pack*
	Time, size and memory for each codec, from the directory and the tar.

*unpack*
	Our image to a directory and to a tar, by each tool.

*one-file*
	A tree of one small file, which shows the cost of starting.

*16-worker*
	lz4 with 16 workers against 2.

*kernel-read*
	The kernel reads every file of our default image, and of each peer's. It needs root.

*mount*
	Every file is read through *sqfsctl mount*, squashfuse and the kernel, each time from a new mount.

*levels*
	*--level* set to the peers' own default.

*small*
	*--preset small* against the peers' highest level, with tail packing.

*size*
	Each codec and preset, against the uncompressed image and the tar.

*rebuild*
	Filling the cache; then rebuilding after 20 files change, after files come and go early in the tree,
	and after the packages of *--upgrade* are put over it.

*edit*
	One file of the xz image is replaced, by *sqfsctl repack* and by backhand.

*scaling*
	The serial reference and 1 to 16 workers, with speed-up and efficiency. Of four runs the worst counts.

*fragments*
	Size and scaling without fragments, tail packing or the search for duplicates, and the number of
	read-backs.

*decompression*
	From image to tar for each codec, also against the uncompressed image.

*io*
	io_uring against plain system calls, on the tmpfs and on a disk. For a cold run the source's content
	is dropped from the page cache; its metadata stays.

*serial*
	The share of the CPU time that each thread outside the pool takes, sampled every 5 ms. Its inverse is
	a projection of how many CPUs the job could keep busy.

*fairness*
	A job of 1 MB on an idle shared daemon, and beside an xz job. The study starts its own bus.

*growth*
	Ten times the bytes, and ten times the files, in one directory and in many. A million files take about
	3 GB of the tmpfs.

*silesia*
	Each file of the Silesia corpus with none, lz4 and zstd at several levels and block sizes: stored
	size, and the time to write, to read and to read through a mount. The corpus is not included.

# OPTIONS

*--tree* _PATH_, *--sample* _N_
	A directory or a tar to measure; keep only one file in _N_ of it.

*--codecs* _LIST_, *--sources* _LIST_, *--peers* _LIST_, *--workers* _LIST_
	Run only these. *--help* lists the names.

*--iterations* _N_, *--min-seconds* _S_, *--files* _N_
	How often each command runs, for how long at least, and how far *growth* goes.

*--quick*
	One run of each command, on a tenth of the tree.

*--peer-dir* _DIR_, *--silesia* _DIR_, *--upgrade* _DEB_
	What the suite cannot install. *$SQFSD_PEERS* and *$SQFSD_SILESIA* give the defaults.

*--scratch* _DIR_, *--disk* _DIR_, *--output* _DIR_
	The tmpfs (/dev/shm), the disk (/var/tmp), and where results go (bench-results).

# OUTPUT

Each run writes a folder named for its time, and keeps it current as results
come: *results.csv* has every single run, *targets.csv* every verdict, and
*report.md* the machine, the versions, the tables and the plots. The exit status
is 1 if a command of ours failed or gave a wrong result. A missed target does not
change it.

# SEE ALSO

*sqfsctl*(1), *sqfsd-design*(7), *sqfsd-cache*(7)
