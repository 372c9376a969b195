sqfsd-benchmarks(7)

# NAME

sqfsd-benchmarks - how fast sqfsd is, and how that is measured

# SYNOPSIS

*./dev bench* [_OPTION_...] [_STUDY_...]

# FIGURES

Measured on 2 cores of a 2 GHz Xeon (Skylake) virtual machine, with Linux 7.3 and Debian 12's codec libraries,
unless a section names another. Its speed drifts by up to 30% within minutes, so times compare only within a row, and
a ratio can be 20% off. Sizes are exact. Times are in seconds, and sizes in MB.

The trees are samples of two Debian 12 roots. The *server* root is 383 MB as a tar. The *desktop* root, of 1.2 GB,
has more machine code and more data that is compressed already.

## Packing

*./dev bench pack kernel-read --sample 10 --sources tar*: 57 MB of the server root, against tar2sqfs 1.2.0. The last
column is the time that the kernel takes to read every file of our image, over that for the peer's.

[[ *Codec*
:] *tar2sqfs*
:] *sqfsctl*
:] *Their size*
:] *Our size*
:] *Kernel*
|  gzip
:  7.02
:  0.90 (7.8x)
:  20.11
:  19.78
:  1.05
|  zstd
:  10.7
:  2.72 (3.9x)
:  18.43
:  18.28
:  1.06
|  xz
:  17.7
:  6.22 (2.8x)
:  17.12
:  17.08
:  1.01
|  lzo
:  10.0
:  1.87 (5.4x)
:  21.93
:  21.68
:  1.04
|  lz4
:  0.33
:  0.26 (1.3x)
:  28.50
:  28.46
:  0.97

With *--corpus desktop --sample 15 --iterations 1*, which is 66 MB:

[[ *Codec*
:] *tar2sqfs*
:] *sqfsctl*
:] *Their size*
:] *Our size*
|  gzip
:  6.11
:  1.03 (5.9x)
:  24.32
:  24.03
|  zstd
:  11.2
:  3.42 (3.3x)
:  22.20
:  22.05
|  xz
:  18.0
:  8.61 (2.1x)
:  20.53
:  20.49
|  lzo
:  11.3
:  2.66 (4.2x)
:  26.24
:  25.99
|  lz4
:  0.32
:  0.32 (1.0x)
:  33.68
:  33.67

Peak memory is at most 53 MB. With lz4 both sides spend 60% of their CPU time in the same library, and other runs gave
0.8x to 1.0x.

## The mksquashfs front end

*./dev bench callers --sample 20 --iterations 1*: 21 command lines of build systems on 32 MB of the server root, against
mksquashfs 4.7.5.

[[ *Flags*
:] *Speed*
:] *Size*
|  gzip, also at level 9
:  6.3x to 7.3x
:  -1.4%
|  zstd
:  3.4x
:  -0.6%
|  zstd at level 19 or 22
:  6.2x to 7.4x
:  -0.5%
|  The same with *-b 1M*
:  3.6x to 3.8x
:  -0.4%
|  xz, with blocks of 16K to 1M
:  2.0x to 3.1x
:  0.0% to -0.4%
|  xz with two branch filters
:  7.0x
:  +0.02%
|  OpenWrt's *-Xpreset 9 -Xe*, against liblzma
:  2.0x
:  -0.3%
|  lzo with *-noD*
:  3.2x
:  -0.1%
|  lzo at level 9
:  6.6x
:  -0.9%
|  lz4
:  1.5x
:  -0.1%
|  lz4 with *-Xhc*
:  4.4x
:  -0.02%
|  No compression
:  1.9x
:  0.0%

## Kinds of data

*./dev bench kinds --sample 8 --iterations 1*: 14 kinds with five codecs. The largest losses in size against mksquashfs
are 1.7%, with gzip on text of only 0 and 1, and 1.0%, with zstd on a web server's log. Two cases are slower than
mksquashfs, at 0.8x to 0.9x: lzo on a sparse bitmap, and xz on 16-bit samples.

## Unpacking and decompression

*./dev bench unpack decompression --sample 5*: 96 MB of the server root, against unsquashfs 4.7.5, backhand 0.25.5 and
sqfs2tar 1.2.0. backhand has its own codec libraries. Peak memory is 21 MB.

[[ *Codec*
:] *sqfsctl*
:] *unsquashfs*
:] *backhand*
:] *To a tar*
:] *sqfs2tar*
|  gzip
:  0.28
:  0.68
:  0.51
:  0.27
:  0.92
|  zstd
:  0.36
:  0.42
:  0.48
:  0.25
:  0.58
|  xz
:  1.50
:  2.47
:  1.28
:  1.25
:  4.90
|  lzo
:  0.35
:  0.42
:  0.53
:  0.26
:  0.67
|  lz4
:  0.20
:  0.30
:  0.36
:  0.16
:  0.28

What each codec costs a reader, as the speed from an image to a tar:

[[ *Codec*
:] *MB/s*
:] *Of uncompressed*
|  none
:  627
:  100%
|  lz4
:  524
:  83%
|  gzip
:  346
:  55%
|  zstd
:  314
:  50%
|  lzo
:  264
:  42%
|  xz
:  81
:  13%

## Mounting

*./dev bench mount copy-in exec-read one-byte --sample 5 --codecs zstd*, on 2 cores of an AMD EPYC (Zen 5): 96 MB of the
server root, in an image of 29.03 MB. The peers are squashfuse 0.6.1, fuse-overlayfs 1.10 and mksquashfs 4.7.5.

[[ *What*
:[ *sqfsd*
:[ *Beside it*
:] *Spread*
|  Read every file through *mount*
:  0.59 (2.7x)
:  squashfuse\_ll 1.58, squashfuse 2.81, the kernel 0.55
:  1.7x to 3.4x
|  Read every file through *exec*
:  0.32 (1.3x)
:  *mount* 0.42
:  1.3x to 2.1x
|  Copy the tree into a writable mount, and commit
:  2.88 (4.2x)
:  squashfuse\_ll, fuse-overlayfs and mksquashfs 12.1, for 29.46 MB
:  2.9x to 4.5x
|  Change one byte of a 1 GB file, and commit 309 MB
:  0.36 (44x)
:  a new pack 15.7, *cp* and *mv* of the image 0.27
:  29x to 66x

On this virtual machine the time to wake a process or to fill a new page varies threefold, so the last column gives
the ratio's spread over four or five runs of the study. A small commit costs little more than a copy of the image, and
reaches its target of 50x in only two runs of five. *exec* loses its lead in images of over 300,000 names, which
do not fit its catalog.

## Silesia

*./dev bench silesia --sample 8*, on the same machine: the first eighth of each of five files of Sebastian Deorowicz's Silesia corpus,
8.2 MB together, with blocks of 256K. Times are for all five files, as the mean and the deviation of three runs.

[[ *Level*
:] *Ratio*
:] *mount write*
:] *read*
:] *both*
:] *exec write*
:] *read*
:] *both*
|  none
:  1.00
:  0.22 ±0.01
:  0.13 ±0.00
:  0.24 ±0.01
:  0.20 ±0.01
:  0.12 ±0.00
:  0.21 ±0.01
|  lz4 -3
:  2.64
:  0.23 ±0.02
:  0.15 ±0.00
:  0.26 ±0.00
:  0.21 ±0.00
:  0.12 ±0.00
:  0.21 ±0.01
|  lz4 0
:  2.86
:  0.23 ±0.01
:  0.14 ±0.01
:  0.24 ±0.02
:  0.20 ±0.01
:  0.12 ±0.00
:  0.21 ±0.01
|  lz4 9
:  3.90
:  0.47 ±0.02
:  0.14 ±0.01
:  0.51 ±0.01
:  0.45 ±0.01
:  0.13 ±0.01
:  0.48 ±0.03
|  zstd -5
:  2.93
:  0.32 ±0.04
:  0.17 ±0.01
:  0.31 ±0.02
:  0.25 ±0.02
:  0.15 ±0.01
:  0.26 ±0.01
|  zstd 3
:  4.52
:  0.29 ±0.01
:  0.17 ±0.00
:  0.29 ±0.01
:  0.29 ±0.02
:  0.14 ±0.01
:  0.26 ±0.03
|  zstd 15
:  5.31
:  1.15 ±0.03
:  0.15 ±0.00
:  1.20 ±0.02
:  1.08 ±0.00
:  0.13 ±0.01
:  1.13 ±0.07

At this size most of a read's time is the start of the server and of the reading program. Blocks of 64K lower the ratio by 2%
to 9%, and blocks of 1M change it by -4% to +4%.

## Scaling with workers

*./dev bench scaling --sample 20*, as the speed-up over *-j 0*, which does everything on one thread. One worker can
beat that, since the job's other threads then have the second core. With 2 cores, 16 workers show only what too many cost.

[[ *Codec*
:] *1 worker*
:] *2 workers*
:] *16 workers*
|  zstd
:  1.0x
:  2.2x
:  2.5x
|  gzip
:  1.1x
:  2.2x
:  1.8x
|  lz4
:  1.2x
:  1.7x
:  1.6x

Figures above 2x are the machine's drift. For more cores, *./dev bench serial --sample 4* gives the share of the CPU time
that the busiest thread outside the pool takes, and the CPUs that the job could therefore keep busy. That number is a
projection, not a measurement.

[[ *Codec*
:] *Directory*
:] *Tar file*
:] *Pipe*
:] *Compressed tar*
|  zstd
:  0.6%, 163
:  0.7%, 152
:  1.3%, 76
:  6.1%, 16
|  gzip
:  1.8%, 56
:  2.3%, 43
:  4.1%, 24
:  17%, 6
|  lz4
:  6.7%, 15
:  7.7%, 13
:  15%, 7
:  49%, 2
|  none
:  25%, 4
:  32%, 3
:  28%, 4
:  75%, 1

From a directory or a tar file, the bound is the kernel thread that copies the
ring's writes into the page cache, or the job's own thread. From a pipe it is
reading the stream, and from a compressed tar its decompression. A tree of a
million tiny files is bound by the job's thread, which builds the tables.

## What fragments cost

*./dev bench fragments --sample 20*. Fragments save 1% to 2% of the size. What they and the search for duplicates cost
in time is within the noise here, and no block had to be read back.

[[ *Flags*
:] *zstd, size*
:] *zstd, time*
:] *lz4, size*
:] *lz4, time*
|  None
:  10.38
:  1.34
:  16.16
:  0.18
|  *--no-fragments*
:  10.58
:  1.62
:  16.36
:  0.15
|  *--no-tail-packing*
:  10.39
:  1.63
:  16.17
:  0.17
|  *--no-dedup*
:  10.38
:  1.45
:  16.16
:  0.16

## Rebuilding

*./dev bench rebuild*, with xz, after 20 files change. A rebuild hashes every byte with SHA-256, so it depends on the
processor's instructions for that, which the Xeon lacks. There *--sample 5* takes 0.91 s, where tar2sqfs takes 24.5 s.
On 2 cores of an AMD EPYC, the whole server root takes 0.69 s, and tar2sqfs 67 s.

## Container images

*./dev bench oci*, on 2 cores of an AMD EPYC (Zen 4): the whole server root, in five gzip layers of 141 MB together, against
umoci 0.4.7 and then mksquashfs 4.7.5.

[[ *Codec*
:] *umoci and mksquashfs*
:] *sqfsctl*
:] *Their size*
:] *Our size*
:] *Our memory*
|  gzip
:  28.5
:  3.20 (8.9x)
:  133.37
:  130.69
:  56
|  lz4
:  7.81
:  1.58 (5.0x)
:  186.45
:  185.68
:  51

With the cache, a new top layer takes 1.42 s with gzip, where only reading the image takes 1.33 s. The same files in 128
layers take 1.07 times as long as in five, and 10.5 times the bytes take 8.2 times as long.

## Sealing

*./dev bench verity --sample 2*, on the same EPYC: a zstd pack into 62.96 MB takes 3.33 s, and 3.31 s with *--verity*. Single runs
of either vary by 12%, so what the seal adds is too small to measure here.

## Other studies

These ran on an AMD EPYC, with the whole server root.

[[ *What*
:[ *sqfsd*
:[ *Beside it*
|  Replace one file in six routers' firmware of 2.4 to 4.1 MB
:  0.06 to 0.16 s
:  -
|  Replace one file, xz
:  0.25 s, no growth
:  backhand 46.1 s, 7.6% larger
|  Pack with *--preset small*, a thirtieth of the tree
:  0.3% (lz4) to 4.9% (gzip) smaller
:  the peers' highest levels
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

# METHOD

The tree is the root that *--corpus* names, made by mmdebstrap, unless *--tree* names another.
*--sample* _N_ keeps one of its files in _N_.
It is copied to a tmpfs, as a directory and as a tar, and outputs go there too.
Every tool uses all CPUs, 128K blocks and its default level.

A time is the wall time of the whole command. For sqfsctl that includes starting
a private daemon, with the cache off. Each command runs three times, and a short
one until it has taken two seconds. Packers take turns. A verdict compares medians from one run of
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

sqfsd is built with *-O2*. *-O3* was no faster, and made zstd up to 1.4 times slower; link-time optimisation gained nothing.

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
	Each run reads from a new mount. The kernel's mounts need root. In *kernel-read* the images take nine turns.

*copy-in*
	*cp -a* copies the tree, less its ACLs, into a writable mount of an empty image, with zstd and with gzip. The time runs from
	*mount --writable* to the end of *unmount*. The peer mounts the same image with squashfuse\_ll, puts fuse-overlayfs
	on top, gets the same copy, and has mksquashfs pack the overlay. They take seven turns, and the target is 3x.

*one-byte*
	The tree's tar is repeated to make one file of *--file-size*, which is packed with zstd, once by default. Each run
	then mounts the image, has *dd* change a byte at a random place, and commits. It takes seven turns with a plain copy of
	the image. The target is 50x the pack.

*exec-read*
	*find* and *cat* read every file, through *exec* and through *mount*, in seven turns. Starting and ending the server
	count on both sides. Each way first has to give the right SHA-256 for every file. *exec* may be no slower.

*firmware*
	Replaces /etc/banner in each file of 2 to 5 MiB in the folder that *--firmware* names, or else in a generated one.
	The target is 0.2 s, with the private daemon's start. Most of the time goes into the old file's fragment block.

*oci*
	The tree is cut into five gzip layers that hold a half, a quarter, an eighth and twice a sixteenth of its bytes.
	No layer deletes anything, which would spare us work. The peer's time is that of *umoci unpack* plus that of
	mksquashfs, without removing the unpacked tree, and its memory is the larger of the two. The targets are 6x with
	gzip and 3x with lz4.

	A sixth layer then adds, replaces and deletes 20 files each. The cached gzip build must have the bytes of one
	without the cache, and may take 1.5 times as long as reading the image. That is a pack with *-c none* and no
	cache, which checks and inflates every layer. *gzip --test* on the layers is shown beside it.

	With lz4, the same tree in 128 layers may take 1.2 times as long as in five. The whole tree may take 1.2 times
	as long for each byte as a tenth of its files.

*verity*
	A zstd pack with *--verity* and one without take nine turns, since two runs of one command can differ by more
	than the target of 5%. *veritysetup verify* must accept the tree. The change in CPU time is shown too.

*scaling*
	Of four runs the worst counts.

*io*
	For a cold run the source's content is dropped from the page cache; its metadata stays.

*serial*
	Each thread's CPU time is sampled every 5 ms. Readers take turns on a stream, so there they count as one thread.

*growth*
	A million files take about 3 GB of the tmpfs.

*silesia*
	The Silesia corpus is not included; *--silesia* names its folder. *--sample* _N_ takes the first of _N_ parts of each file.
	There are seven configurations: no compression, lz4 at levels -3, 0 and 9, and zstd at -5, 3 and 15. Each runs with
	blocks of 64K, 256K and 1M, through *mount* and through *exec*.

	In two processes, one writes the file into an empty image (*write*), and after the commit another reads it (*read*).
	In one process, the writer reads its file back before the commit (*both*). Each time includes the server's start, the
	program's start and any commit. Readers compare what they get with the source, and so does unsquashfs after a commit.

	Each commit must have the size of a pack with the same settings. *silesia.csv* has the mean and the deviation for each
	file, and the tables have them for all files together.

# OUTPUT

Each run writes a folder named for its time, and keeps it current as results
come: *results.csv* has every single run, *targets.csv* every verdict, and
*report.md* the machine, the versions, the tables and the plots. The exit status
is 1 if a command of ours failed or gave a wrong result. A missed target does not
change it.

# SEE ALSO

*sqfsctl*(1), *sqfsd-design*(7), *sqfsd-cache*(7)
