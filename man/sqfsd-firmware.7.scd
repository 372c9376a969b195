sqfsd-firmware(7)

# NAME

sqfsd-firmware - change files inside a firmware file or any other SquashFS image

# DESCRIPTION

*sqfsctl repack* edits an image where it lies in a larger file, and needs no privilege. Blocks that did not
change are copied, not compressed again, so an edit takes little longer than copying the file. New data gets
the image's own compressor, block size and settings.

Start by looking at what is there:

```
sqfsctl scan firmware.bin          # each image, its wrapper, and the room left
sqfsctl ls firmware.bin /etc
sqfsctl cat firmware.bin /etc/banner
```

Every verb finds the image by itself. If the file holds several, choose one with *--offset*.

# EDITING BY COMMAND

```
sqfsctl repack firmware.bin new.bin \\
        --put ./authorized_keys:/etc/dropbear/authorized_keys \\
        --remove /usr/sbin/telnetd
sqfsctl diff firmware.bin new.bin
```

To change the file itself, name it twice and add *--force*. It is replaced only once the new one is complete,
so a full disk or a killed process leaves it whole. A block device cannot be replaced, and is overwritten at
the end.

*sqfsctl*(1) has the order of the edits and what each one changes, under *EDITING*.

# EDITING BY UNPACKING

For many changes, unpack the tree, pack it again, and put the new image into the old wrapper. Owners and devices
survive only as root or under *fakeroot*(1). *sqfsctl info* shows the compressor and block size to ask for.

```
fakeroot sh -e <<'END'
sqfsctl unpack firmware.bin root
sed -i 's/^PermitRootLogin.*/PermitRootLogin no/' root/etc/ssh/sshd_config
sqfsctl pack root root.sqfs -c xz -b 256K
END
sqfsctl repack firmware.bin new.bin --replace-image root.sqfs
```

# EDITING IN A WRITABLE MOUNT

An overlay mount collects the changes in its upper directory, which *--overlay* then applies. As root:

```
mkdir lower upper work merged
sqfsctl repack firmware.bin root.sqfs --image-only
mount -o loop,ro root.sqfs lower
mount -t overlay overlay merged \\
        -o lowerdir=lower,upperdir=upper,workdir=work,redirect_dir=off,metacopy=off
rm merged/usr/sbin/telnetd
umount merged lower
sqfsctl repack firmware.bin new.bin --overlay upper
```

Run that last command as root too: other users cannot see the attributes that mark a replaced directory,
unless the mount had the option *userxattr*.

# MAKING IT FIT

*scan* gives the *limit*, which is the size of the flash partition or other space that has to take the image, and
where it comes from: a header, a kernel's device tree, a partition table, data that follows the image, or the end
of a block device. The *room* is what the image can still grow by. Padding does not tell the limit. Where none is
known, firmware that grows gets the warning *unknown-limit*; look up the device's partition, and give it as
*--max-size*.

An image that passes the limit, or an output larger than *--max-size*, is refused with the number of bytes that it
is over. *-c* or *-b* compresses the whole image again, which with *--preset small* may win them
back:

```
sqfsctl repack firmware.bin new.bin --put big:/usr/bin/big -b 1M --preset small
```

*-b* keeps the image's other settings. *-c* starts from that compressor's default effort, and for another
compressor from all its defaults. Without either, the other encoding options apply to new data only; given with no
edit at all, they too compress the whole image again. *--dry-run* tells whether the result would fit.

# WHAT THE KERNEL NEEDS

A device's kernel and boot loader often read only what their own image uses. So for an image in a wrapper, with
OpenWrt's compressor options, or in an old or a vendor's format, *repack* looks at every old block and goes no further
than those do. Where you ask for more, it warns, and *--strict* still passes.

[[ *What*
:[ *Is kept as*
:[ *Warning if you ask for more*
|  Compressor
:  The old one
:  *other-format*
|  BCJ filters
:  Those that old blocks use, whatever the options block names
:  *other-filter*
|  Dictionary
:  The block size, or the old size if that was smaller than a block
:  *larger-dictionary*, from a larger *-b*
|  lc, lp and pb
:  The commonest of the old blocks, in data and metadata alike
:  
|  Options block
:  Absent, standard, or either of OpenWrt's 12-byte layouts, with the new dictionary size
:  
|  Legacy LZMA's end marker
:  Present or absent
:  
|  Fragments
:  None if it had none, and no tails of larger files if it had none (for U-Boot before 2021.07)
:  

An image for *--replace-image* is held against the same list. If it has another compressor, it is copied as it is,
with the warning. If it goes beyond the old image in anything else, it is compressed again with the old one's settings,
and the warning *recompressed* says why. It then keeps its block size, unless that is the packers' default of 128K.

# WRAPPERS

All that surrounds the image is kept. What follows the image stays at its offset, unless a header says where
it lies and can be updated. *--image-only* writes the image alone.

[[ *Wrapper*
:[ *What repack does*
:[ *Tried on a real file*
|  TRX
:  Updates the length, offsets and CRC
:  Yes
|  uImage, with any magic
:  Updates the sizes and CRCs
:  Yes
|  TP-Link v1, v2 and v3
:  Updates the root's length and the MD5 of each header, the inner one first. The limit is fw_length. Warns of an RSA signature, and of a stock file's second MD5, whose rule is unknown
:  v1 and v3 from OpenWrt; no stock file
|  TP-Link safeloader
:  Updates the size, index and MD5, and moves later partitions. The limit is from its partition table. Warns of an RSA signature. Its sysupgrade form is read as TP-Link v1 or uImage
:  No
|  W54G, and CyberTAN's other patterns
:  Keeps the header, and updates the TRX after it
:  Yes
|  Netgear CHK
:  Updates the lengths and the four sums
:  No
|  Netgear DNI
:  Updates the closing sum
:  No
|  Seama, sealed or not
:  Updates the size, the MD5 and D-Link's PaCkImGs tag, and moves later entities
:  No
|  sysupgrade tar
:  Updates the member's size, and moves later members
:  No
|  OpenWrt's FWx0 trailer
:  Updates the CRC; warns of a signature
:  Yes, unsigned
|  OpenWrt's deadc0de markers
:  Moves them with the image
:  Yes
|  FIT, with embedded or external data
:  Updates the sizes, offsets and hashes (CRC-16, CRC-32, MD5, SHA-1 and SHA-2), and moves later images by a multiple of their alignment. Warns of a signature that covers the image. The tree, with the images embedded in it, may have 256M, and 1024 images. A build without libfdt refuses
:  No; on mkimage's output
|  SIF
:  Updates the descriptors, and moves later objects by a multiple of their alignment. Warns of a signature that covers the image. Refuses an OCI layer
:  Yes, unsigned
|  RAUC bundle
:  Refuses, since RAUC installs nothing without a valid signature. A bundle in the crypt format cannot be read either
:  Yes, verity
|  UBI
:  Writes the volume's blocks anew, and its size in both volume tables. Keeps the other volumes
:  No; on ubinize's output
|  gzip, around the whole file or a part
:  Compresses the content again, under the same header. Keeps a trailer or padding after the stream
:  No; on gzip's output
|  AppImage
:  Keeps the runtime; warns of a signature
:  No
|  MBR or GPT partition table
:  Keeps the image within its partition and, unless it is sealed, treats the disk as unknown
:  No
|  dm-verity
:  Seals the new image, or refuses with the reason; see *sqfsd-seal*(7)
:  No
|  Unknown
:  Warns that a checksum or signature may now be wrong, and never overwrites the input
:  No

A real file is one that a vendor or project published. The results were checked as the formats' loaders check
them, but *no device was booted*.

Wrappers may nest in any order, and a TRX or uImage header is also found behind a vendor's own. A wrong checksum,
length or overlay marker fails *verify*, and such a file is refused.

A TP-Link header is also found behind a boot loader of up to 1M, as in a TFTP recovery file. An MD5 of zeros stays
so. A dump of a flash that has been booted no longer matches its MD5, and counts as unknown. Without
libcrypto, a file whose wrapper holds a digest can be read but not edited.

The limit of a uImage, FIT, Seama or TP-Link header without fw_length is the partition labelled "firmware" in its
device tree. That is one of the FIT's
images, or else lies in the kernel, which may be plain, gzip, LZMA, or LZMA behind a loader. No limit is claimed
if the trees disagree, if the partition begins with another header or the root has one elsewhere, or if the search
would pass 64M. Only *scan*, *verify* and *repack* look for it.

No file records how it was padded, so that is inferred:

- Padding keeps its byte, 0 or 0xFF, and its alignment, up to 256K. A file with more padding than that explains,
  or one that is padded to its limit, does not shrink.
- Data after the padding may itself begin with zeros, so the room ends at the last 4K boundary before it.

No signature is made anew. One that the file can do without is kept, with the warning *stale-signature*, which names
it and the way out. So is a member of a tar that is named like a checksum or signature.
Keep the original file, and know how to recover the device, before flashing.

# UBI AND GZIP

Every verb first decodes a gzip stream or a UBI volume into a file without a name, in $TMPDIR, /var/tmp or /tmp,
where zeros take no room. *sqfsctl*(1) has the limits, and says what *--offset* means there.

The size of UBI's erase blocks is read from the spacing of their headers, so a dump of NAND flash must be without
its spare (OOB) bytes. Blocks may lie in any order, and of several copies the newest whole one counts. Volumes that hold
UBIFS are not searched. A damaged header, volume table or data CRC fails *verify* and stops an edit, but the image can
be read as long as its own blocks are sound.

- In a file for flashing, later blocks move, OpenWrt's end-of-file markers among them, and the result is what
  *ubinize* would make. A volume that had reserved more than it used keeps that, and grows when it must.
- A file with spare blocks, and room for all that its volumes reserve, is taken for a dump of a whole flash. It keeps
  its size and its erase counters. The volume can grow into what no other has reserved, less UBI's own four blocks and,
  on NAND, 2% for bad ones. A fastmap is dropped, so that the kernel scans the blocks again.

A gzip stream's CRC is always checked. Several members become one, without the index that *bgzip* or *dictzip* put
in the header. A stream that does not start the file is expanded only if no image is found otherwise. How large
it will be is not known beforehand, so the room that *scan* shows leaves out a limit on the compressed size; *repack*
holds the result to it.

# THE OVERLAY MARKER

OpenWrt makes its writable overlay from the first erase block after the image, which has to start with the bytes
de ad c0 de. Erase blocks count from where the file is flashed: from a TRX's own header, say, and not from a
vendor's before it. A file may have a chain of markers for several flash chips. The whole chain moves when the image
grows or shrinks, but for markers of larger blocks that would pass the limit.

The file does not say which size the device has. It is taken to be 64K if a marker allows that, so a device with
larger blocks may find no marker where the file had only one. *--erase-block* overrides the guess.

With markers, the room ends one erase block before the limit. JFFS2 needs five, and an edit that takes the overlay
below that gets the warning *small-overlay*: the device would boot, but may forget its settings. On a device that is
already flashed, an image that ends in another erase block loses the overlay that follows it.

# OLD AND VENDOR FORMATS

Every command recognises old and vendors' formats by itself, in any combination:

[[ *What*
:[ *Variants*
|  Version
:  2.x, 3.x and 4.0. Version 1 is named and refused.
|  Byte order
:  Little-endian, big-endian, and AVM's big-endian 4.0 with little-endian block lengths.
|  Magic
:  hsqs and sqsh; Broadcom's shsq and qshs; DD-WRT's hsqt and tqsh; zlqs and sqlz.
|  LZMA, where the superblock says gzip or lzma
:  A header of 13, 5 or 4 bytes or none, with or without a "7zip" prefix, and mixed with zlib blocks.

The kernel that such an image was made for mounts nothing else. So an edit or a recompression keeps the version,
the magic, the byte order, the compressor that the superblock names, version 3's check data, and the size that AVM
stores in place of the image's time. New LZMA blocks get the header, lc, lp, pb, dictionary size and end marker of
old ones. Data and tables are looked at apart, and each stays zlib if the blocks sampled from it are. If no block is
compressed, new ones are not either, with the warning *stored-raw*; *-c* then names the compressor.

Version 3 holds less than 4.0:

[[ *What*
:[ *In version 3*
|  Extended attributes
:  None. They are dropped with the warning *xattrs-dropped*.
|  Owners
:  255 users and 255 groups; a group with its user's number does not count. More is an error.
|  Device numbers
:  Up to 255:255. A higher one is an error.
|  Block size
:  Up to 1M in 3.1, and otherwise 64K. Blocks below 4K become 4K, with a warning.
|  Holes
:  Only in 3.1. Otherwise zeros are compressed like other bytes.
|  Compressor
:  The image's own, none, or gzip with a warning.

Version 2 can be read, but not written. It has no link counts, and stores times only for files and directories; its
other entries get the image's time.

*--image-only* converts any of these formats to standard 4.0, with any edits; LZMA becomes xz. The old kernel will
not mount the result.

Real images were edited of 3.0 and AVM's 3.76 with LZMA that has no header, of 3.1 with zlib, and of AVM's 4.0. The
other variants were tried on generated images only, and no old kernel has mounted a result.

# SEE ALSO

*sqfsctl*(1), *sqfsd.manifest*(5)
