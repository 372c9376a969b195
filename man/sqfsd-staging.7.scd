sqfsd-staging(7)

# NAME

sqfsd-staging - changes to an image that are not yet in it

# SYNOPSIS

*sqfsctl mount --writable* [*--changes* _FOLDER_] [*--preset* _NAME_|*--level* _N_] _IMAGE_ _DIR_

*sqfsctl exec --writable* [*--changes* _FOLDER_] [*--preset* _NAME_|*--level* _N_] _IMAGE_ _DIR_ *--* _COMMAND_...

# DESCRIPTION

What programs change is staged in a folder, _IMAGE_.changes unless *--changes* names another. The image is only read until
the *commit*, a repack that replaces it whole and then removes the changes. With no change there is no commit.

Names, owners, modes, devices and attributes are records in a journal, and none is applied to the host. A changed file has a
sparse data file with the blocks that were written to.

The commit copies every other block as it is stored, those of a changed file too, and compresses the rest with the image's own
settings. What was deleted or overwritten is in no block of the result, unless another file has the same content. The order of the
changes does not show in it. Wrappers, old formats, unsigned seals and *$SOURCE_DATE_EPOCH* are treated as by *sqfsctl repack*.

The commit needs room for a second copy of the image beside it.

# WHAT SURVIVES

The image is always whole, old or new. The next writer goes on from what is staged, with a warning of the kind *resumed*.

[[ *After*
:< *What is still staged*
|  SIGKILL
:  All but writes over the image's own blocks, in a file that was neither closed nor synced since
|  a power cut
:  What was synced with *fsync*(2), and all changes to names and attributes before that
|  a full disk
:  All but the call that failed. Files can still be deleted
|  a commit that fails or does not fit
:  Everything. Mount it again, and make room
|  a crash just after the commit
:  Nothing: the next writer sees that the changes are in the image
|  damage to the journal
:  What came before the damage, with a warning of the kind *lost-changes*

To give staged changes up, delete their folder.

# REFUSALS

These are refused when the image is opened, before anything is staged:

- What a repack in place would refuse: SquashFS 2, a streamed image, a signature, a wrapper that is unknown or cannot be
  rebuilt (*sqfsd-firmware*(7)), or a directory that cannot be written.
- A file that cannot be replaced: a device, a mount point, an immutable file, or another user's in a sticky directory.
- A second writer of the image or of the folder. The locks are those of *flock*(2), so a file system without it has none.
- Changes that were staged against another image, or in an unknown format.
- A folder that holds other files, or one beside the image that is neither the user's nor the image's owner's.

The commit is refused if the image's file was replaced or written to meanwhile. Damage in the image, and a tree past the limits
in *sqfsctl*(1), show only then. The changes stay staged.

# FORMAT

This is version 1. Numbers are little-endian, and a hash is the 64-bit XXH3.

_journal_
	A header, and then frames. The header is *sqfsd staged*, the version (4 bytes), the image's identity (8), and the hash of
	those 24 bytes. A frame is the size of its records (4), the low half of that field's hash (4), the hash of its records (8), and
	the records, which apply together. Both hashes have the frame's offset as their seed.

_data/ID_
	The data file of the node with this hexadecimal id. Its size and modification time are the file's. A byte comes from the image
	if it is below the node's _base size_ and its block is not staged, and else from the same offset here.

_failure_
	A line of text that says why the last commit failed.

_result_
	The identity of the image that a commit is about to publish.

A record is its type (1 byte), its count of numbers (1), the size of its text with the NUL (2), the size of its value (4), a node's
id (8), the numbers (8 each), the text and the value. The root's id is 1, another inode's is its reference plus 2, and new ones
start at 2^49. A node's first record is of type 1.

[[ *Type*
:< *Meaning*
:< *Fields*
|  1
:  A node
:  mode, uid, gid, links, major, minor, mtime and ctime (seconds and nanoseconds each), whether it has data, base size
|  2
:  A new symlink's target
:  text
|  3
:  A directory's entry
:  the child's id, or 0 to hide the image's entry; the name as text
|  4
:  Undoes a record of type 3
:  the name as text
|  5
:  An extended attribute
:  the name as text; value
|  6
:  One that is removed
:  the name as text
|  7
:  Staged blocks
:  the first, and their count

An image's *identity* is a hash of all its tables, and of up to 256 samples of 64 KiB from its data. Hashing all of it would take
longer than a small commit. So two images with over 16 MiB of data count as one if their tables are equal, which includes every
time and each block's stored size, and they differ only between the samples. It guards against mistakes, not against forgery.

# SEE ALSO

*sqfsctl*(1), *sqfsd-firmware*(7), *sqfsd-seal*(7), *sqfsd-design*(7)
