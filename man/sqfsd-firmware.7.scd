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

An image that no longer fits its wrapper, or an output larger than *--max-size*, is refused with the number of
bytes that it is over. *-c* or *-b* compresses the whole image again, which with *--preset small* may win them
back:

```
sqfsctl repack firmware.bin new.bin --put big:/usr/bin/big -b 1M --preset small
```

*-b* keeps the image's other settings, while *-c* starts from that compressor's defaults. Without either, the
other encoding options apply to new data only; given with no edit at all, they too compress the whole image again.
The device's kernel must have the compressor and any *--bcj* filter built in.

# WRAPPERS

All that surrounds the image is kept. What follows the image stays at its offset, unless a header says where
it lies and can be updated. *--image-only* writes the image alone.

[[ *Wrapper*
:[ *What repack does*
:[ *Tried on a real file*
|  TRX
:  Updates the length, offsets and CRC
:  Yes
|  uImage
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
|  FIT
:  Refuses, with the reason
:  No
|  UBI
:  Refuses, with the reason
:  No
|  AppImage
:  Keeps the runtime; warns of a signature
:  No
|  MBR or GPT partition table
:  Keeps the image within its partition, and otherwise treats the disk as unknown
:  No
|  dm-verity
:  Refuses, with the reason
:  No
|  Unknown
:  Warns that a checksum or signature may now be wrong, and never overwrites the input
:  No

A real file is one that a vendor or project published. The results were checked as the formats' loaders check
them, but *no device was booted*.

Wrappers may nest, and a TRX or uImage header is also found behind a vendor's own. One whose checksum is
already wrong is refused. An image that spans several UBI erase blocks cannot be read until its volume has been
extracted. dm-verity is recognised by its superblock right after the image.

No file records how it was padded, so that is inferred:

- Padding keeps its byte, 0 or 0xFF, and its alignment, up to 256K. A file with more padding than that explains
  is taken for a flash partition, and keeps its size.
- Overlay markers move to the first boundary of each erase block size that explains the old ones. A single
  marker stands for 64K blocks if it can. A device with larger blocks may then find no marker.
- Data after the padding may itself begin with zeros, so the room ends at the last 4K boundary before it.

No signature is made anew: one in an FWx0 trailer or an AppImage is kept, with the warning *stale-signature*.
Keep the original file, and know how to recover the device, before flashing.

# OLD AND VENDOR FORMATS

Versions 2 and 3, big-endian images and the vendors' LZMA variants can be read, but not written. *--image-only*
converts one to standard 4.0, with any edits; LZMA becomes xz. The kernel that the old image was made for will
not mount the result.

Every command recognises these by itself, in any combination:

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

Versions 2 and 3 have no extended attributes. Version 2 has no link counts either, and stores times only for files
and directories; its other entries get the image's time.

# SEE ALSO

*sqfsctl*(1), *sqfsd.manifest*(5)
