sqfsd-benchmarks(7)

# NAME

sqfsd-benchmarks - how fast sqfsd is, and how that is measured

# SYNOPSIS

*./dev bench* [_OPTION_...] [_STUDY_...]

# FIGURES

Measured on 2 cores of an AMD EPYC virtual machine with Linux 7.3 and Debian 12's
codec libraries. The tree is a Debian 12 root of 16,503 entries, 400 MB as a tar.
Commands that take seconds ran once (*--iterations 1*). This machine's times vary
by up to 15% between runs, so take smaller differences as ties.

## Packing

*./dev bench pack*, against tar2sqfs 1.2.0, which reads the tar. Times are in
seconds and sizes in MB. Times compare only within a row.

[[ *Codec*
:] *tar2sqfs*
:] *From tar*
:] *From directory*
:] *Their size*
:] *Our size*
|  gzip
:  24.9
:  2.87 (8.7x)
:  2.90 (8.6x)
:  133.0
:  131.6
|  zstd
:  34.8
:  11.8 (3.0x)
:  12.9 (2.7x)
:  121.7
:  119.5
|  xz
:  58.5
:  31.4 (1.9x)
:  29.5 (2.0x)
:  112.8
:  112.2
|  lzma
:  58.0
:  33.6 (1.7x)
:  30.2 (1.9x)
:  113.0
:  112.1
|  lzo
:  38.1
:  9.57 (4.0x)
:  8.80 (4.3x)
:  145.3
:  143.4
|  lz4
:  0.90
:  0.65 (1.4x)
:  0.78 (1.2x)
:  185.9
:  185.7

Peak memory is 43 to 56 MB. With lz4, the library takes 50 to 60% of the CPU time
and the kernel most of the rest.

## Unpacking

*./dev bench unpack*, in seconds, against unsquashfs 4.7.5, backhand 0.25.5 and
sqfs2tar 1.2.0. Peak memory is 25 MB. backhand has its own codec libraries.

[[ *Codec*
:] *sqfsctl*
:] *unsquashfs*
:] *backhand*
:] *To a tar*
:] *sqfs2tar*
|  gzip
:  0.77
:  1.77
:  1.49
:  0.62
:  2.54
|  zstd
:  0.62
:  1.05
:  1.11
:  0.54
:  1.36
|  xz
:  3.34
:  4.43
:  3.20
:  2.99
:  9.95
|  lzo
:  0.84
:  1.11
:  1.47
:  0.67
:  1.39
|  lz4
:  0.52
:  0.80
:  1.14
:  0.42
:  0.77

## Mounting

*./dev bench mount*, as medians of 7 runs. Reading every file of the zstd image
takes 0.98 s through *sqfsctl mount*, 1.35 s through the kernel, 3.02 s through
squashfuse 0.6.1 and 2.20 s through its squashfuse\_ll.

## The mksquashfs front end

*./dev bench callers --sample 20 --iterations 1*: 21 command lines of build systems
on a twentieth of the tree, against mksquashfs 4.7.5.

[[ *Flags*
:] *Speed*
:] *Size*
|  gzip, also at level 9
:  6.0x to 6.4x
:  -1.2%
|  zstd
:  1.5x to 1.8x
:  -1.6%
|  zstd at level 19 or 22
:  2.6x to 2.9x
:  -1.0%
|  The same with *-b 1M*
:  1.5x
:  -0.8%
|  xz, with blocks of 16K to 1M
:  1.15x to 1.7x
:  -0.3% to -0.5%
|  xz with two branch filters
:  4.3x
:  -0.2%
|  OpenWrt's *-Xpreset 9 -Xe*, against liblzma
:  1.1x
:  -0.3%
|  lzo with *-noD*
:  2.3x
:  -0.1%
|  lzo at level 9
:  4.1x
:  -1.2%
|  lz4
:  1.5x
:  -0.1%
|  No compression
:  1.9x
:  0.0%
|  lz4 with *-Xhc*
:  0.9x
:  0.0%

In the last row the flags leave all the work to the same library.

## Firmware

*./dev bench firmware*. Replacing one file in six routers' firmware files of 2.4 to 4.1 MB
takes 0.06 to 0.16 s. The slowest has blocks of 1 MiB, one of which is compressed again.

## Other studies

[[ *What*
:[ *sqfsd*
:[ *Beside it*
|  Rebuild after 20 files change, xz
:  1.22 s
:  tar2sqfs 58.5 s
|  The same with zstd
:  0.75 s
:  tar2sqfs 34.8 s
|  Rebuild after files come and go, xz
:  1.07 s
:  the same
|  Rebuild with another libssl3, xz
:  1.57 s
:  the same
|  Filling an empty cache
:  gzip +11%, xz +0%
:  a pack without the cache
|  Pack with *--preset small*, a thirtieth of the tree
:  0.3% (lz4) to 4.9% (gzip) smaller
:  the peers' highest levels
|  Replace one file, xz
:  0.25 s, no growth
:  backhand 46.1 s, 7.6% larger
|  The kernel reads every file, zstd
:  2.33 s
:  tar2sqfs's image 2.37 s
|  Pack one file, daemon start included
:  11.5 ms
:  -
|  Pack 1 MB beside an xz job
:  100 ms
:  71 ms on an idle daemon
|  Pack a million files in one directory
:  5.13 s, 199 MB
:  100,000: 0.55 s, 30 MB
|  The same in many directories
:  5.05 s, 191 MB
:  100,000: 0.47 s, 28 MB
|  Pack 1 GB in ten files
:  2.15 s, 20 MB
:  100 MB: 0.28 s, 19 MB

## More cores

*./dev bench serial*, on half of the tree. The table gives the share of the CPU
time that the busiest thread outside the pool takes, and the CPUs that the job
could therefore keep busy. That number is a projection, not a measurement.

[[ *Codec*
:] *Directory*
:] *Tar file*
:] *Pipe*
:] *Compressed tar*
|  xz
:  0.2%, 496
:  0.2%, 506
:  -
:  -
|  zstd
:  0.4%, 237
:  0.5%, 207
:  -
:  -
|  gzip
:  1.6%, 64
:  1.8%, 56
:  6.4%, 16
:  21%, 5
|  lz4
:  9.3%, 11
:  11%, 9
:  24%, 4
:  62%, 2
|  none
:  23%, 4
:  34%, 3
:  40%, 3
:  80%, 1

From a directory or a tar file, the bound is the kernel thread that copies the
ring's writes into the page cache, or the job's own thread. From a pipe it is
reading the stream, and from a compressed tar its decompression. A tree of a
million tiny files is bound by the job's thread, which builds the tables.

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

*./dev bench --help* lists the studies and the options. Studies of one run share their measurements, so name
them together. Some have a method of their own:

*callers*
	The front end and the original take turns, and their trees must be equal. The front end uses a shared daemon if
	there is one.

*kinds*
	Packs one generated file of each kind of data, such as a sparse bitmap or a web server's log, without padding. A file
	has 16 MiB, divided by *--sample*. The default preset and the front end may be 2% larger than mksquashfs, and no slower.

*mount*, *kernel-read*
	Each run reads from a new mount. The kernel's mounts need root.

*firmware*
	Replaces /etc/banner in each file of 2 to 5 MiB in the folder that *--firmware* names, or else in a generated one.
	The target is 0.2 s, with the private daemon's start. Most of the time goes into the old file's fragment block.

*scaling*
	Of four runs the worst counts.

*io*
	For a cold run the source's content is dropped from the page cache; its metadata stays.

*serial*
	Each thread's CPU time is sampled every 5 ms. Readers take turns on a stream, so there they count as one thread.

*growth*
	A million files take about 3 GB of the tmpfs.

*silesia*
	The Silesia corpus is not included; *--silesia* names its folder.

# OUTPUT

Each run writes a folder named for its time, and keeps it current as results
come: *results.csv* has every single run, *targets.csv* every verdict, and
*report.md* the machine, the versions, the tables and the plots. The exit status
is 1 if a command of ours failed or gave a wrong result. A missed target does not
change it.

# SEE ALSO

*sqfsctl*(1), *sqfsd-design*(7), *sqfsd-cache*(7)
