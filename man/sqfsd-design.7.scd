sqfsd-design(7)

# NAME

sqfsd-design - what sqfsd promises, and how it works

# PROMISES

*Same input, same bytes.* An image depends on the input (a tar's order counts),
the options, and the versions of sqfsd and its codecs. It never depends on the
clock, the order of directory entries, how zeros are allocated, the number of
workers, the host's word size or byte order, the I/O back end, the cache, other jobs, or whether a tar came from a
file or a pipe.

*Linux mounts it*, and unsquashfs and rdsquashfs read it. Mainline Linux has no
legacy lzma.

*Whole or not at all.* An image file appears under its name only when it is
complete and synced. After an error, a cancel, a full disk or SIGKILL, the
previous file is intact.

*Nothing is dropped in silence.* What cannot be stored or restored gives one
warning for each kind, with a count and an example; *--strict* makes it an
error. Unreadable, damaged or changing input is always an error.

*Equal hashes are not equal data.* Within an image, data is merged only after
its bytes are compared.

*An image is untrusted.* None crashes or hangs a program, or writes outside the
destination.

*The daemon serves its own user and root.* Anyone else needs a grant from
polkit, which amounts to root.

*Releases stay compatible.* Functions, D-Bus members, flags, JSON fields and
recipe keys keep working in every later release, and images, recipes, manifests,
caches and staged changes keep opening.

# LAYERS

Each folder may use *base*, the public headers and what is named beside it. *./dev lint* holds the includes to these
tables. *sqfsd-format*(7) explains the terms.

The core, in *libsqfsd*, is in every program. The shared library holds its reader and its client, and no encoder.

[[ *Folder*
:< *Job*
:< *Uses*
|  include
:  the public headers
:  
|  base
:  errors, cleanup, containers, limits
:  
|  format
:  SquashFS records to and from bytes
:  
|  codec
:  what each codec's blocks and options look like; decoding
:  format
|  image
:  the reader
:  format, codec
|  tar
:  tar headers
:  
|  seal
:  verity trees, signatures, GPT
:  
|  staging
:  changes to an image that are not yet in it
:  image
|  wrapper
:  what surrounds an image: a file for each kind, behind one table
:  format, codec, image, tar
|  options
:  the one table for flags, D-Bus, recipes and help
:  
|  protocol
:  what client and daemon both know of the bus
:  options
|  client
:  finding the daemon, following jobs
:  options, protocol, seal/companions.h
|  tree
:  the file tree in memory, and manifests
:  
|  action
:  the rules of *sqfsd.actions*(5), parsed and applied to a tree
:  tree

The engine, also in *libsqfsd*, is linked only where the daemon is: into *sqfsd* and the front ends that run jobs.

[[ *Folder*
:< *Job*
:< *Uses*
|  pool
:  pinned workers and fair queues
:  
|  io
:  the ring or plain calls; outputs
:  
|  cache
:  blocks kept between builds
:  
|  encode
:  compressing: effort, match finding, a folder for each format
:  codec
|  source
:  a directory, a tar, an image or a container image into a tree and content
:  tree, action, image, tar, io
|  edit
:  put, remove, overlays, layers and staged changes
:  image, staging, tree, source
|  pack
:  data (blocks and duplicates), tables, and reuse of an old image's blocks
:  format, codec, image, tree, pool, io, cache, encode, source
|  unpack
:  an image to a directory or a tar
:  image, tar, pool, io
|  verify
:  an image to a report
:  image, wrapper, pool
|  job
:  runs one job from its options
:  format, codec, image, seal, staging, wrapper, options, tree, action, pool, io, cache, encode, source, edit, pack, unpack, verify

The programs:

[[ *Folder*
:< *Job*
:< *Uses*
|  daemon
:  D-Bus objects, authorisation, life cycle
:  options, protocol, pool, io, job
|  tools/common
:  what the commands share
:  the core
|  tools/view
:  an image with staged changes on top
:  the core, tools/common
|  tools/mount
:  that through FUSE
:  the core, tools/common, tools/view
|  tools/preload
:  the library that *exec* loads into other programs
:  
|  tools/exec
:  the view, served to that library
:  the core, tools/common, tools/view, tools/preload/protocol.h, tools/preload/catalog.h
|  tools/recipe
:  recipes: their builds, versions, hooks and watches
:  the core, tools/common, cache/folder.h
|  tools/sqfsctl
:  a file for each verb
:  the core, tools/common, tools/view, tools/mount, tools/exec, tools/recipe, cache/folder.h
|  tools/compat
:  the front ends
:  the core, tools/common, daemon/embedded.h

A front end reaches the engine as every client does, over a socket, but forks to get its private daemon. It has the
code linked in statically: a library of its own could not be found in a moved installation that has no /proc.

*sqfsctl cache* uses the part of *cache* that knows the folder, so that it works without a daemon. libarchive,
ISA-L, Jansson, libcrypto, libfuse3 and libselinux are loaded on first use, as linking them would triple a process's start-up time.

# THREADS

[[ *Name*
:< *Count*
:< *Work*
|  sqfsd
:  1
:  The bus. It never touches a client's file
|  sqfsd-close
:  one for each call with files, briefly
:  Closing clients' descriptors, which can block
|  sqfsd-worker
:  one for each CPU
:  Hashing and codecs, for all jobs. No I/O
|  sqfsd-ring
:  1
:  Every write to an image, and every read-back
|  sqfsd-job
:  one for each job
:  The job's decisions, in input order
|  sqfsd-scan, sqfsd-read, sqfsd-write
:  a few for each job
:  Walking, reading and creating files

Workers are pinned only when the pool covers every allowed CPU; otherwise
several small daemons would all sit on the first one. Each job has its own
queue, and workers serve the queue that has had the least CPU time. Tasks under
8 ms never run on more workers than there are CPUs, which would only add context
switches. Before a worker takes a longer one, it waits up to 2 ms for the next
task of a job that is behind, or that job would queue at each of its steps.

Buffers into which files are read start on a page. On AMD's Zen 3, the kernel copies five times slower to the
address that *malloc*(3) gives for a large block.

Sources are read through libc and not through the ring: fakeroot does not see
the ring, and the kernel hands most of its file system calls to threads anyway.
Where io_uring is forbidden, the job's own thread makes plain calls. So it does
while it stages an image for a block device, as that file may have to move. Write-back
starts while the job runs, so the final sync has little left to do.

A pipe is fed by *splice*(2) from a private one that does not block, so a job can
be canceled without changing the flags of its client's descriptor.

# SHARING

A job is admitted once its least memory is free. Only half of the budget buys
more than that, so stalled jobs cannot keep others out. Encoders count too, so a
small grant means fewer workers.

Clients follow a job by a long poll, so nothing queues up for one that stalls. A
detached job is recorded as lost when it is submitted and again when it ends, so
*sqfsctl wait* has an answer even after a crash.

# PACKING

A file is a run of blocks and a tail, either of which may be empty. These rules alone decide the image:

- Files are stored in the order of a sorted, depth-first walk, or in the tar's. Those of layers follow, as their tars have them.
  *--preset small* orders them by extension, name and size.
- A run is appended, unless an equal one is stored. Blocks of zeros are holes.
- A tail joins the open fragment block for its kind of content (text,
  executable, compressed or other), unless an equal one is stored. Keeping kinds apart makes the image smaller. The order of
  *--preset small* does more, but the kernel then reads the tree more slowly.
  The front ends keep one block open for all kinds, as their originals do, since
  another layout would lose on some trees.

*-j 0* follows the rules one block at a time, and is the reference that tests
hold the pipeline to. The pipeline moves batches of 1 MiB through these steps:

```
read -> inspect -> decide -> compress -> commit -> write
readers  workers    job      workers      job      ring
```

To inspect is to hash the content and find the blocks of zeros. To decide is to
leave out the duplicates, and to commit is to give each block its offset in the
image. The job's thread, which does those two, is the sequencer.

A fixed number of batches is reused in a circle, which bounds the memory and
holds the readers back when the codec is slower.

## Duplicates

The pipeline finds duplicates before they are compressed, and holds no file
whole. (*-j 0* compresses every run, and takes it back if it is a duplicate.)
Runs and tails are shared independently, and only whole.

The stored runs of one uncompressed size form a prefix tree, in which each
branches off another at the first block where they differ. A file follows the
tree, comparing and discarding its blocks. If it gets to its end, it shares that
run. Where no branch fits, the stored blocks that it matched are copied, since a
run can have no gap, and the rest is compressed. A tail is looked up by its hash
and size, and compared inside the fragment block that holds the candidate.

Hashes only find the candidates. They are seeded at random, which cannot show in
the image because every candidate is compared.

A block is compared in memory until its write has completed, and a fragment
block stays after that in a cache of up to 16 MiB. Any other is read back through
the ring, ahead of need, and expanded by a worker into the same cache. A fragment
block that was read back twice goes to a nameless file in *$TMPDIR* when it next
leaves the cache, so that small duplicates in random order do not each expand it.

xz expands slowly. So with the block cache, a new data block is looked up there, and
its compressed bytes are compared with the stored ones. Only if that fails is the stored block expanded.

## Tables

Metadata blocks are compressed on the pool too. Directory inodes and listings
hold each other's compressed offsets, so all other inodes come first, and the
directories follow in groups of one inode block each, in the order of a walk, because Linux caches only eight
metadata blocks. In an uncompressed inode table nothing has to wait, so a directory's children stay together, which
shortens its listing. The inode table is written as it grows, since on disk it has a word for each block of a
hole; in memory a whole hole is one word. The superblock is written last.

## Codecs

Every packer spends nearly all of its time in the codec, and tuning the
libraries' parameters gained only 1.2 to 1.4 times. So for zstd, xz, lzma and lzo,
every preset but *fast* uses a parser of sqfsd's own, which chooses the matches
and literals that take the fewest bits by its estimate. An exact level uses the library; to the front ends a
level means a size, as *sqfsd-compat*(7) explains.

The libraries' match finders
serve streams, and pay for a search at every position. A block is all there from
the start, so sqfsd builds its hash chains beforehand, in three or four quick
passes. It then skips the search at a position if a known match already reaches
the next one cheaply. The codec's library expands every block from these parsers
before it is stored, and compresses it itself if the bytes differ.

In lzo and lz4 every price is a few whole bytes. So their parsers step through the
bytes of the output instead, and keep the furthest position that each count of them
can reach, with one search there. lz4's serves *high* and *small*.

zstd's parser avoids branches that the processor cannot predict. Its links lead only to true
matches, at the loss of a few far ones, so a position without a link takes no search. Elsewhere
it compares six candidates at once, and prices 16 lengths as vectors.

For gzip the default has a parser of its own, which walks no chains. Each position gets one
candidate, the nearest copy of its five or else three bytes (in markup first of ten), which is compared in both directions.
Choosing the cheapest way through those matches makes up for the shallow search, and needs almost
no branch that depends on the data. Where a few strings make up most of a block, as in bitmaps, the
long matches lie deep in the chains. A sample of 1024 positions finds those blocks, and they go to
a lazy parser, which follows the chain of a rarer part of the match. Metadata blocks, and
half-empty blocks of markup, get the better of the two.

Three kinds of data mislead such a parser, and are recognised by their bytes. Runs
of a short pattern fill the hash chains, so a search tries one candidate in each run.
In random text of a few letters, the matches that arise by chance are ignored. And
for xz, numbers that count up are copied from far back, where the digit that differs
stays the same for long.

Stretches that are compressed already go into xz blocks as raw chunks, without a
parse. The chunk after one carries on with the model of the chunk before.

How hard to search, xz's literal model (lc, lp and pb) and its BCJ filter, which
makes the call targets in machine code absolute, are chosen for each block from
its bytes alone. A filter is chosen by counting the calls whose targets it would
make repeat, so a block is not compressed once for each filter.

liblz4's fast mode gives other blocks on 32-bit and big-endian hosts. There an
encoder of ours stands in for it, which makes the library's choices on x86-64.

sqfsd has its own decoder for the usual kind of xz block: LZMA2 with a CRC32, with
or without a branch filter. It writes straight into the block's buffer, and
decodes most bits without a branch. It leaves any other block, and any that fails
a check, to liblzma. On x86-64 it is always used; elsewhere only with a liblzma
older than 5.6.

## Sealing

The verity tree's lowest level is hashed on the pool behind the writes, from the page cache, so a seal adds little to a
pack. A repack, which copies blocks out of order, hashes at its end. *sqfsd-seal*(7) has the formats.

## Sources

A scan lists directories on several threads, and opens one name at a time without
following symbolic links. When a file has been read, its size and times are
compared with those of the scan. Empty files are never read, so their sizes
are checked while the tables are written.

A tar is decompressed below libarchive's tar reader and not by it, because
libarchive passes a wrong checksum and a missing end marker. gzip is inflated by
ISA-L, or by zlib where that is not installed. Content in a plain
tar file is read by offset, on all reader threads. libarchive and Jansson may end the process if
certain small allocations fail, so a lack of memory while a tar or JSON is read can cost
more than that one job.

Which files of a layer remain is known only once all layers have been read, so each is read twice. The first pass inflates up
to eight at once, checks their digests and lists their members. The second goes through them one after the other, beside
the compression, and stops at the last file that remains.

# REPACKING

The compressed blocks that the edited tree still refers to are copied as they are,
while new files and the tables are compressed. Only a fragment block that lost
bytes is compressed again. New content is not compared with the old.

A commit (*sqfsd-staging*(7)) is such an edit. A file that has changed in part gets a new run, of old blocks that are copied
and new ones that the pool compresses.

An image of version 3, or a vendor's variant, goes through the same packer. Its
*dialect*, which is the version, magic and byte order, steers the one encoder of
records. Its *framing*, which is how an LZMA block begins and ends, is found by
expanding a few old blocks, and is then given to the ordinary encoder's streams.

# READING

One decoder turns every version and byte order into the terms of 4.0, so each
check on an untrusted image exists once. Caches are bounded, and a walk visits
each directory once.

To unpack, a job's threads each read a batch, have the workers expand it, and
create its files with plain calls. Directories stay private until the end. Tars
are written without libarchive, whose start and headers would take a quarter of
the time with lz4.

## Mounting

A FUSE mount is bound by its round trips, not by the codec. So once a program
reads files in the order of the inode table, up to four threads expand what
follows and push it into the kernel's page cache. They stay at most 8 MB ahead,
and not much further than the program has read. Without the pushes, reading a whole root takes nearly twice as long.

A push that meets a read of the same page waits for it, uninterruptibly, so pushes keep clear of the
program. One file ahead of the program, the *marker*, is left out of the
page cache, and only files after it are pushed. The program has to ask the server for
the marker, and gets its answer once the pushes have returned, or after 100 ms.
Nothing is pushed for a program that has lately skipped a marker.

A server that is killed while a push waits all the same could never exit. So a second process, *sqfsd-guard*, shares
/dev/fuse and then fails the pending reads. The server still stays in two cases: if SIGKILL takes both at that instant, as
it may for a whole cgroup, and if it crashes with a signal that dumps core, since the kernel then waits for every thread
before any exits. *umount -f*, or the connection's abort file in /sys/fs/fuse, then ends it.

## The writable mount

It serves the view of *sqfsd-staging*(7), with the view's ids as FUSE's. Every change passes
through the kernel, so names and attributes are cached for good here too. The kernel's
writeback cache is off: a write that has returned is staged, and a full disk fails that
write. A new file that is only written bypasses the page cache on Linux 6.6 and later, which
saves a request for *security.capability* before each write, and no new file needs a flush.
Waking a thread costs more than most requests do, so in both mounts one thread answers all but slow reads, and
looks for the next request for 80 µs before it sleeps, as long as that pays.

The server commits, so that any way of unmounting does. *sqfsctl unmount* finds the mount in
/proc/self/mountinfo and the server's abstract socket in /proc/net/unix, and each checks the other's
user. It sends its request before it unmounts, and the server follows that only if the mount is
then gone. So a busy mount or a killed client changes nothing.

## Without a mount

*sqfsctl exec* serves the same view over a Unix socket, so the library that it preloads holds no codec. Every descriptor
is real, and reads, writes and mappings go straight to the kernel. It belongs to a *stand-in*: an empty directory in a
private folder, a file expanded into memory, or a staged file. Stand-ins have a mode that gives them away, and the
server knows them by inode number. So the library tracks neither descriptors nor the working directory, and a program
may fork, or close what it likes. An absolute path outside the image costs a search for one name, and a relative one an
*fstatat*(2); each costs one more if the image hides a directory, which a symlink might reach.
Up to four threads share the work on a large file, and stay up to 64 files ahead of a program that
reads in order.

A round trip costs more than most answers do. So without *--writable*, the server puts what it has found into a
*catalog*, a hash table in shared memory that only grows, and the library answers from that: the status of a name, a
missing name, a listing, and which of the server's descriptors, under /proc, has a file's copy. The server lists up to
128 directories ahead of a program that walks the tree. Whatever the catalog lacks is asked for, as is all that is new once
its 64 MiB are full.

The loader opens libraries by itself, so the library is loaded a second time as its auditor (*rtld-audit*(7)), and points
it to copies in the private folder. A directory of the image that is in one object's RUNPATH is then searched for all.

# SEE ALSO

*sqfsctl*(1), *sqfsd*(8), *sqfsd-format*(7), *sqfsd-cache*(7), *sqfsd-benchmarks*(7)
