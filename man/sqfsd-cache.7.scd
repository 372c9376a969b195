sqfsd-cache(7)

# NAME

sqfsd-cache - compressed blocks kept between builds

# SYNOPSIS

*sqfsctl pack --cache* [*--cache-dir* _DIR_] [*--cache-size* _SIZE_] _SOURCE_ _IMAGE_

*sqfsctl cache* [*clear*] [*--cache-dir* _DIR_] [*--cache-size* _SIZE_]

# DESCRIPTION

With the cache on, a build compresses only the data and fragment blocks that no
earlier build has. It still reads every file, so it does not depend on sizes or
times, and the image is the same bytes as without the cache. Recipes turn it on
unless they say *Cache=no*.

Blocks of the tables are not cached. They hold offsets, so a small change alters
most of them: five in six, after 20 files of a Debian root had grown by a line.

The cache is skipped for settings that compress about as fast as SHA-256 hashes,
such as lz4 and the low levels of zstd, and by the serial reference (*-j 0*).

A damaged entry is a miss, and is written anew. A cache that cannot be opened or
written gives a warning of the kind *cache*, which *--strict* does not turn into
an error. Any number of daemons may share a folder.

*sqfsctl cache* shows the folder, its blocks, its size and its limit; with
*--json*, as *path*, *version*, *blocks*, *bytes* and *limit*. *sqfsctl cache
clear* empties it first.

# PLACE

Without *--cache-dir*, the folder is the first of:

- *$CACHE_DIRECTORY*
- */var/cache/sqfsd*, for root
- *$XDG_CACHE_HOME/sqfsd*
- *~/.cache/sqfsd*

The cache holds the content of files, so only its owner can read it. A cache
that belongs to another user, or that others can write to, is not used. Under
*fakeroot*(1), the real user and the real owner count. A cache
inside the source is left out of the image, and so is _DIR_ unless it holds
something else.

# SIZE

The limit is 4 GiB until *--cache-size* sets another, which then stays. A build
that does not use the cache leaves the limit as it is. Each
entry counts as a multiple of 4 KiB. At the limit, the entries used least
recently are dropped until a tenth of it is free. A build never drops what it
has used itself, and drops no more once it misses a block that it dropped, so an
image that is larger than the cache still gets hits.

Where the cache shares a file system with the image, nothing is added once the
free space falls to what the rest of the image may need.

# UPGRADES

An entry serves only the very code that made it. Version numbers play no part:
each job hashes the daemon, the codec's library and any library preloaded in its
place, as they are in memory. So after an upgrade, a rebuild or a distribution's
patch of any of them, the first build misses and fills the cache anew. Other
libraries, such as libc or fakeroot's, do not count.

A cache made by an earlier release, 1.0.0 included, keeps working and keeps its
limit. Its entries are never hits. They count towards the size until they are
dropped as the oldest, or cleared.

A library's writable data is hashed from its file. If a library without a GNU
build id is replaced by one that differs in that data alone, restart any daemon
that is running.

# FORMAT

This is version 1. It lies in _DIR_*/blocks-v1*; folders of other versions are
left alone. Numbers are little-endian.

An entry is a file, named by its key in hexadecimal. The key is the SHA-256 of a
fingerprint, a NUL and the block's plain bytes. The fingerprint holds the
codec, every setting, and a hash of the code that compresses; see UPGRADES. The
file's modification time is that of its last use.

[[ *Bytes*
:< *Content*
|  4
:  The version
|  4
:  The size of the compressed block, or 0 if the block is stored raw
|  8
:  XXH3-64 of the compressed block, seeded with the XXH3-64 of the key
|  the rest
:  The compressed block

The file *ledger* holds three 64-bit numbers: the limit, an upper bound on the
size of all entries, and the XXH3-64 of those two, seeded with the version. It
is changed under *flock*(2) on the folder. If it is damaged, the entries are
counted again and the limit returns to its default.

# SEE ALSO

*sqfsctl*(1), *sqfsd.recipe*(5), *sqfsd-benchmarks*(7)
