sqfsd-format(7)

# NAME

sqfsd-format - the SquashFS format, and the words that sqfsd uses for it

# DESCRIPTION

SquashFS is a compressed, read-only file system. An *image* is one such file system, as a file or a part of one.
This page describes version 4.0, in which all numbers are little-endian. The parts of an image lie in this order:

[[ *Part*
:< *Holds*
|  Superblock
:  96 bytes: the magic "hsqs", the codec, the block size, and where each table starts
|  Options block
:  Optional. The codec's settings, such as xz's dictionary size
|  Data area
:  The content of files, as data blocks and fragment blocks in any order
|  Inode table
:  Each file's type, mode, owner and time, and where its content is
|  Directory table
:  Each directory's names, sorted by their bytes
|  Fragment table
:  Where each fragment block is
|  Export table
:  Optional. Finds an inode by its number, for NFS
|  Id table
:  The distinct user and group ids. Inodes hold an index into it
|  Xattr tables
:  Optional. Extended attributes, and the distinct sets of them
|  Padding
:  Zeros up to a multiple of 4 KiB, since Linux reads whole device blocks

Nothing in an image is a checksum, except what a codec puts into its own blocks.

# CONTENT

A file is cut into *blocks* of the image's block size, 128 KiB by default. The *codec* compresses each block by itself,
so that reading one needs no other. To *expand* a block is to decompress it. A block that would not shrink is stored
*raw*, and a block of zeros is a *hole*, which is not stored at all.

A file's stored blocks follow each other without a gap, and are called its *run*. So the inode holds only where
the run starts and a *size word* for each block: the stored size, with bit 24 set if the block is raw, or 0 for a hole.

What is left after the last whole block is the *tail*. A small file is all tail. Short pieces compress badly, so the
tails of many files are joined in a *fragment block*, which is compressed like any other. The inode names that block
and the tail's offset in it. A file may also do without, and end its run with a short block.

```
a 300 KiB file:  | 128 KiB | 128 KiB | 44 KiB |     a 3 KiB file: | 3 KiB |
                  \\______ run ______/    tail                       tail
                      |         |          \\________       _________/
data area:       | block 0 | block 1 |  ...  | fragment block |
```

Inodes may point at the same run or the same tail. That is how *duplicates* take no room. A hard link is something
else: two names for one inode.

# METADATA

A table is a stream of records, cut into *metadata blocks* of 8 KiB without regard to the records. Each is
compressed by itself, behind a 2-byte header with its stored size. A *reference* to a record is the position of its
compressed block in the table, and its offset in the expanded one. The tables of fragments, exports, ids and xattr sets
have records of one size, and end in an *index* of their blocks' positions.

Each of the seven types of inode has a *basic* form and an *extended* one, which adds what few need: extended
attributes, sizes past 4 GiB, a file's link count.

A directory's inode refers to its *listing* in the directory table. There each *entry* is a name with a reference to
its inode. Up to 256 entries share a header, as long as their inodes start in one metadata block. A large directory's
inode also has an index of these headers, which spares a lookup most of the listing.

So to read _/etc/motd_, a reader goes from the superblock to the root's inode, to its listing, to the inode and the
listing of _etc_, to the inode of _motd_, and from there through the fragment table to the tail.

*sqfsctl info* shows how large each part of an image is, and *sqfsctl*(1) lists the format's limits.

# SQFSD'S TERMS

*job*
	One pack, unpack, repack or verify, which the daemon runs for a client.

*source*, *tree*
	A source is what gets packed: a directory, a tar or another image. It yields a tree, which is the names and
	metadata in memory, and each file's content on demand.

*manifest*, *recipe*
	A manifest lists entries to add to a tree or to change in it. A recipe holds the options of a build.

*wrapper*
	What surrounds an image in a larger file, such as a firmware header with its checksum.

*front end*
	A command that takes another tool's name and flags, such as *mksquashfs*, and runs a job.

*pool*, *ring*
	The daemon's worker threads, which only compute; and its io_uring thread, which writes images.

*batch*
	Up to 1 MiB of files' content, which is read, compressed and written as a unit.

*sequencer*
	The job's own thread in a pack. It decides, in the order of the input, what is a duplicate and where each block goes.

*read-back*
	Reading a block from the image that is being written, to compare it with a possible duplicate.

*reuse*
	Copying a compressed block from the old image in a repack, without expanding it.

*publish*
	To give a finished output its name, in one atomic step.

*match*, *literal*, *parser*
	Every codec here writes a block as matches, which repeat earlier bytes, and literals, which are new bytes. A
	*match finder* lists the possible matches, and a parser chooses among them. sqfsd has parsers of its own.

*preset*, *level*
	A preset trades time for size in the same terms for every codec. A level is the setting of a codec's library.

# SEE ALSO

*sqfsctl*(1), *sqfsd-design*(7)
