sqfsd-seal(7)

# NAME

sqfsd-seal - dm-verity, signatures and disk images

# SYNOPSIS

*sqfsctl pack* [*--verity*] [*--ddi*] [*--sign-key* _FILE_ *--sign-cert* _FILE_] _SOURCE_ _NAME_.raw

*sqfsctl verify* [*--root-hash* _HEX_] [*--sign-cert* _FILE_] _IMAGE_

# DESCRIPTION

A seal is a dm-verity hash tree over an image, the tree's root hash, and perhaps a signature of that. Linux then fails the
read of any block that has changed, and systemd can tell who made the image. Sealing needs neither root nor a loop
device. *--ddi* and *--sign-key* each imply *--verity*.

*sqfsd.recipe*(5) has a whole example, from making a key to a merged system extension.

## Beside the image

These are the names under which systemd looks. They take the place of .raw, and follow any other name in full.

[[ *File*
:[ *Content*
|  _NAME_.verity
:  The tree, as *veritysetup format* writes it: a superblock, SHA-256, and blocks of 4K
|  _NAME_.roothash
:  The root hash in hexadecimal, and a newline
|  _NAME_.roothash.p7s
:  With a key: detached PKCS#7 in DER, over the hexadecimal without the newline

All files are complete and synced before the first takes its name, and the image comes last. If a rename fails, the
earlier ones are undone, so a failed job leaves the old files whole. A mix is left by a crash between two renames, or by a failed
one on a file system that cannot exchange names, such as NFS. The tree itself rejects a mix, and the next build mends it.

A job that writes a new image removes no file of an earlier seal. If any is left that it has not renewed, it gives the
warning *stale-seal*.

If the output is a symlink, all of this happens beside its target. Other such files beside the link make a job that seals
fail, and get that warning from one that does not.

## A disk image

*--ddi* writes one Discoverable Disk Image: a GPT with sectors of 512 bytes and, from 1M on, a root partition, its tree and,
with a key, its signature. The first two partitions' UUIDs are the halves of the root hash. The output may be a stream
or a block device; on a device that is larger, the backup table is not at the end.

The partition types name an architecture, and systemd uses only those of its own. Give *--architecture* when the
image is for another kind of host.

## The same bytes

The salt is the SHA-256 of the image's bytes from 512 up to 64K, and the UUIDs derive from the root hash. So the same input,
options and RSA key give the same files. An ECDSA signature is different each time, which gives the warning *random-signature*.

## The key

The key is RSA or ECDSA, in PEM format. The client opens it and passes the descriptor, and it appears in no message,
result or cache. A key that lies in a source directory is an error, unless it is excluded, and so is *--put* of it. A copy, or
a key inside a tar, is not noticed.
For a key with a passphrase, use a pipe:

	sqfsctl pack tree tools.raw --ddi --sign-cert cert.pem --sign-key <(openssl pkey -in key.pem)

Keys in hardware are not supported.

# VERIFYING

*verify* looks for a tree in a partition of the image's disk, then after the image in its file, and then in _NAME_.verity.
It checks every block against the tree, and names the files that a damaged one belongs to. That gives every codec a checksum.

The tree's root hash must be that of *--root-hash*, of _NAME_.roothash and of a signature partition, where these exist.
Whoever can change the image can change the last two as well, so only *--root-hash* and *--sign-cert* show that it has not
been replaced. As in systemd, the certificate is trusted as it is, whatever its issuer and dates. Without one, a signature
is checked against the certificate inside it, if it has one. That shows a wrong signature, but neither who signed
nor damage to that certificate.

A damaged partition table, backup table or protective MBR is an error on a disk that has a tree. The warning *partition-uuids* says
that systemd will not pair a disk's partitions. The tree of a single block is empty, so only a root hash can check such an image.

The tree must have a superblock. It may use MD5, SHA-1, SHA-256, SHA-384 or SHA-512, either hash type, and blocks of up to 16K.
Another kind of tree, a missing library, or a part of a seal without its tree gives the warning *seal-unchecked*, or an error with
*--root-hash* or *--sign-cert*. Give one of these wherever a seal is expected: an image that has lost all of it is still sound.
Error correction data, Android's metadata, _NAME_.usrhash and the trees of RAUC bundles are not checked.

# REPACKING

*repack* seals its output as the input was sealed, with the same hash, block sizes, and partition types and names. It first checks
the input against its seal, so that no damage gets a new one. For *--replace-image* it does so too, if the tree is in that same file. *--ddi* turns any
seal into a disk image.

[[ *Input*
:[ *Result*
|  Signed
:  Needs *--sign-key* and *--sign-cert*, which may be another pair
|  With an appended tree
:  The warning *new-root-hash*, as the root hash is kept elsewhere. The figure *hash_offset* says where the tree now starts
|  A disk with further partitions, or a file with more after its tree
:  Refused
|  Inside a firmware wrapper
:  Cannot be sealed
|  Sealed, with *--no-pad*
:  Refused

With no edit, the input and its seal are copied as they are, unchecked and without a key. A stream or a device gets no files
beside it, and the warning *seal-dropped*. *--image-only* takes the image out of its seal without checking it, and can go with
the options for a new one.

Appending with *mksquashfs* renews no seal. It refuses a sealed disk image, and drops an appended tree with a warning.

# SEE ALSO

*sqfsctl*(1), *sqfsd.recipe*(5), *veritysetup*(8), *systemd-dissect*(1), *systemd-sysext*(8)
