sqfsd.manifest(5)

# NAME

sqfsd.manifest - add and change entries of a SquashFS image without privilege

# SYNOPSIS

*sqfsctl pack* *--manifest* _FILE_ _SOURCE_ _IMAGE_++
*sqfsctl repack* *--manifest* _FILE_ _IMAGE_ _OUTPUT_++
*sqfsctl ls* *--manifest* _IMAGE_

# DESCRIPTION

A manifest gives an image what an ordinary user cannot put into a directory: devices, other owners, setuid bits
and file capabilities. Its syntax is that of the pseudo files of mksquashfs 4.6.

```
# path          type  mode  user  group
/dev/console    c     600   0     0      5 1
/usr/bin/sudo   m     4755  0     0
/var/run        s     777   0     0      ../run
/usr/bin/ping   x     security.capability=0sAQAAAgAgAAAAAAAAAAAAAAAAAAA=
```

A manifest applies after every option but *--id-offset*, *--file-mode*, *--directory-mode* and
*--xattrs-add*, so it wins over *--all-root* and *--mtime*, and its paths include the
*--prefix*. Several manifests apply one after another. Within one, the lines that make entries apply first, in
order, and then the *m*, *M* and *x* lines.

Every line is checked before the source is read. A line that cannot be read or applied is an error that gives the
file and the line.

# LINES

_PATH_ *d* _MODE_ _USER_ _GROUP_
	A directory. One that exists keeps its entries, time and extended attributes.

_PATH_ *c* _MODE_ _USER_ _GROUP_ _MAJOR_ _MINOR_
	A character device. Type *b* is a block device.

_PATH_ *i* _MODE_ _USER_ _GROUP_ *f*|*s*
	A FIFO or a socket.

_PATH_ *s* _MODE_ _USER_ _GROUP_ _TARGET_
	A symbolic link, whose mode is always 777. _TARGET_ is the rest of the line as it stands, unless it starts with
	a quote; then it is read as a path is.

_PATH_ *L* _OTHER_
	A hard link to _OTHER_, a path in the image that the source or an earlier line has made. Type *l* is the same.

_PATH_ *m* _MODE_ _USER_ _GROUP_
	Change an entry that exists, under all of its names.

_PATH_ *x* _NAME_=_VALUE_
	Set an extended attribute in the user, trusted or security namespace. _VALUE_ is the rest of the line: after
	*0x* hexadecimal, after *0s* base64, after *0t* text with backslash escapes, and otherwise plain text.

_PATH_ *R* _TIME_ _MODE_ _USER_ _GROUP_ _SIZE_ _OFFSET_ [_SPARSE_]
	A file whose content follows the last line, as *unsquashfs -pf* writes it. Such a manifest cannot be a pipe.
	Type *r* has no _TIME_.

The types *D*, *C*, *B*, *I*, *S* and *M* take a _TIME_ before the mode. Without one, an entry that exists keeps its
time, and a new one gets *--mtime*, else *$SOURCE_DATE_EPOCH*, else 0.

A line that makes an entry replaces whatever has that name, but nothing replaces a directory. Missing parents are
made, with mode 755 and root as their owner.

# FIELDS

_PATH_
	From the root of the image, with or without a leading slash; "/" is the root. Symbolic links on the way are
	followed within the image, and for types *d* and *D* so is one at the end. There are no wildcards. Double quotes
	or a backslash protect spaces, and \\_NNN_ is a byte in octal.

_MODE_
	Octal, up to 7777.

_USER_, _GROUP_
	A number, or a name. Names other than "root" are looked up on the host, so use numbers for an image that must
	come out the same everywhere.

_TIME_
	Seconds since 1970, or a date in UTC: 2024-01-31, 2024-01-31T12:00:00 or "2024-01-31 12:00".

Blank lines and lines that start with "#" are skipped. A comment may also follow the last field, but not an
unquoted _TARGET_ or a _VALUE_. A backslash at the end of a line joins the next to it. Lines may end in LF, CRLF or
CR and be up to 1 MiB long.

The text is UTF-8, with or without a byte-order mark, and a NUL byte is an error. A path is taken byte for byte, so
it can name a file whose name is not UTF-8.

# DIFFERENCES FROM MKSQUASHFS

The front ends of *sqfsd-compat*(7) read pseudo files as mksquashfs does. A manifest differs:

- Types *f* and *F*, which run a command, and type *h* are refused.
- Times that only *date*(1) understands are refused.
- An entry of the source or of an earlier line is replaced, where mksquashfs ignores the line.
- Missing parents are made, and symbolic links on the way are followed, as they are in the front ends.
- A line of type *m* that matches nothing is an error.
- The _OTHER_ of type *l* is a path in the image, not on the host.
- A new entry never gets the current time.
- Octal escapes in paths, quoted targets and comments after a field are additions.

# EXAMPLE

Unpack as an ordinary user, edit, and pack again with the owners, devices and attributes intact:

```
sqfsctl ls --manifest root.sqfs > root.manifest
sqfsctl unpack root.sqfs root
$EDITOR root/etc/hostname
sqfsctl pack --all-root --manifest root.manifest root new.sqfs
```

# SEE ALSO

*sqfsctl*(1), *mksquashfs*(1)
