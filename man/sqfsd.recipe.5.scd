sqfsd.recipe(5)

# NAME

sqfsd.recipe - describe a SquashFS image, and let systemd build it

# SYNOPSIS

/etc/sqfsd/recipes/_NAME_.conf++
~/.config/sqfsd/recipes/_NAME_.conf

sqfsd-build@_NAME_.service, sqfsd-build@_NAME_.timer, sqfsd-build@_NAME_.path

# DESCRIPTION

A recipe is a *sqfsctl pack* command in a file:

```
[Image]
Source=/srv/www
Output=/var/backups/www.sqfs
Compressor=xz
Exclude=cache/* **/*.tmp
OnChange=upload-www.service
```

*sqfsctl build* _NAME_ runs it. A build differs from a plain pack in four ways:

- It replaces the output without *--force*.
- If the new image has the bytes of the old one, the old file is left untouched. Otherwise the units
  of *OnChange=* are started.
- An empty source, such as a mount point with nothing mounted, is an error.
- It uses the block cache, so only blocks that have changed are compressed.

Root looks for _NAME_ in /etc first, and other users look in *$XDG_CONFIG_HOME* (~/.config) first.
*--system* and *--user* choose one of the two. An argument that holds a slash or ends in .conf is a path.

# SYNTAX

The syntax is that of systemd's unit files, with the one section *[Image]*. The text is UTF-8, but a path is
taken byte for byte. These make no difference: CRLF line ends, a byte-order mark, a missing last newline,
blank lines, and blanks around the line or the "=".

*Comments*
	A line that starts with "#" or ";" is a comment. So is the end of a line, from a "#" or ";" that has
	a blank on both sides.

*Switches*
	take yes, true, on or 1, and no, false, off or 0.

*Paths*
	are relative to the recipe's directory. A leading "~/" stands for *$HOME*.

*Quotes*
	Between "..." or '...' a value stands exactly as it is. There are no escapes.

*Lists*
	take several words, and the key may repeat. Quote a word that holds a blank. A backslash at the end of
	the line continues the list on the next. An empty value empties the list.

What systemd would skip with a log message is an error here, which gives the file and the line:

- an unknown section, or an unknown key (the error names the nearest known one);
- a line that is no assignment, and a key that is no list but appears twice;
- outside quotes, "$NAME" and "%i", which are not expanded, "#" or ";" at the start of a word, and
  invisible or typographic characters such as a no-break space;
- a NUL byte, which a file that was saved as UTF-16 is full of.

# KEYS

*Source=*
	The directory, tar file or container image to pack, such as oci:images/web:v2. Required.

*Output=*
	The image. Its directory must exist. Required. Keep it outside the source: it is left out of the image,
	but replacing it changes its directory's time, and so the next image.

*OnChange=*
	A list of units to start after the output has changed. A name without a suffix is a service. Root's
	go to the system's manager and others' to their own, unless *--system* or *--user* says otherwise.

	A unit that systemd cannot load fails the build before the output is touched. The build does not wait
	for the units. Starting a unit that is active does nothing, so to restart a service, name a oneshot
	unit that does so.

*Cache=*, *RefuseEmpty=*
	These are on unless the recipe says no.

The other keys are the options of *pack* in *sqfsctl*(1), with the same values and defaults. An option on
the command line of *sqfsctl build* wins over the recipe, or adds to its list.

[[ *Group*
:[ *Keys*
|  The job
:  *Strict=*, *Jobs=*, *IO=*, *Idle=*
|  Encoding
:  *Compressor=*, *Preset=*, *Level=*, *BlockSize=*, *BCJ=*, *NoFragments=*, *NoTailPacking=*, *NoDedup=*, *Exportable=*, *NoPad=*, *PadTo=*, *CacheDir=*, *CacheSize=*
|  The source
:  *Exclude=* (list), *ExcludeFrom=* (list), *OneFileSystem=*, *ReadHoles=*, *IgnoreZeros=*, *Sort=*, *FilesFrom=*, *NoHardLinks=*
|  Container images
:  *Layer=* (list), *Platform=*, *OciConfig=*
|  The tree
:  *Prefix=*, *AllRoot=*, *Owner=*, *IdOffset=*, *FileMode=*, *DirectoryMode=*, *Mtime=*, *SourceDateEpoch=*, *NoXattrs=*, *XattrsExclude=* (list), *XattrsAdd=* (list), *Action=* (list), *SELinux=*, *Manifest=* (list)

*SourceDateEpoch=* takes the place of *$SOURCE_DATE_EPOCH*. An image holds times, so a file that was only
touched changes it. Set *Mtime=* if that should not count as a change.

# UNITS

The system's manager and each user's have these templates. The instance is the recipe's name.

*sqfsd-build@*_NAME_*.service*
	Runs the build once. Other units can want it and be ordered after it.

*sqfsd-build@*_NAME_*.timer*
	Builds at 03:00, or at the next boot if the host was off. For another time, run *systemctl edit* on the
	timer:

	```
	[Timer]
	OnCalendar=
	OnCalendar=hourly
	```

*sqfsd-build@*_NAME_*.path*
	Builds when the recipe changes. systemd does not read recipes, so name the source in a drop-in:

	```
	[Path]
	PathChanged=/srv/www
	```

## What a path unit cannot see

- Anything in a subdirectory. It watches the entries of the one directory that it names.
- Changes made while the build runs, while the unit is stopped, or by another host on a network file system.
- The end of a change. It fires on the first file of many, and the build then packs half an update, or
  fails because a file changed as it was read.

It suits a source that is one tar file, renamed into place. For a directory, watch a stamp file that the
writer touches when it is done, or have the writer start the service. Enable the timer too, to pick up
whatever was missed.

# EXAMPLES

Both are installed under share/doc/sqfsd/examples.

## A system extension

This builds a signed disk image, which *systemd-sysext*(8) merges into /usr. It takes systemd 250 and a kernel with
dm-verity. As root, make a key, and put its certificate where systemd looks for those that it trusts:

```
mkdir -p /etc/sqfsd/recipes /etc/verity.d /var/lib/extensions
openssl req -x509 -newkey rsa:3072 -nodes -days 3650 -subj /CN=tools \\
    -keyout /etc/sqfsd/tools.key -out /etc/verity.d/tools.crt
```

Fill the source. The release file must be named after the image:

```
mkdir -p /srv/tools/usr/bin /srv/tools/usr/lib/extension-release.d
cd /srv/tools/usr
echo ID=_any >lib/extension-release.d/extension-release.tools
printf '#!/bin/sh\\necho Hello\\n' >bin/hello
chmod +x bin/hello
```

Write the recipe, /etc/sqfsd/recipes/tools.conf:

```
[Image]
Source=/srv/tools
Output=/var/lib/extensions/tools.raw
AllRoot=yes
Mtime=1700000000
DDI=yes
SignKey=/etc/sqfsd/tools.key
SignCert=/etc/verity.d/tools.crt
OnChange=refresh-sysext.service
```

and its hook, /etc/systemd/system/refresh-sysext.service:

```
[Unit]
Description=Merge the system extensions again
[Service]
Type=oneshot
ExecStart=systemd-sysext refresh
```

Build the image, check it, and have it merged at each boot too:

```
sqfsctl build tools
sqfsctl verify /var/lib/extensions/tools.raw --sign-cert /etc/verity.d/tools.crt
systemctl enable systemd-sysext.service
```

Once the hook has run, /usr/bin/hello is there. A later build refreshes the extension only if a file has changed.
Another host needs the image and the certificate, and not the key.

systemd refuses an image whose signature fits none of its certificates, but merges one that has no signature. From
version 254, *systemd.image-policy*(7) can forbid that too.

## A nightly build

/etc/sqfsd/recipes/nightly.conf:

```
[Image]
Source=/srv/www
Output=/var/backups/www.sqfs
Exclude=cache/* **/*.tmp
OneFileSystem=yes
Compressor=xz
Idle=yes
```

Then run *systemctl enable --now sqfsd-build@nightly.timer*.

# SEE ALSO

*sqfsctl*(1), *sqfsd.manifest*(5), *sqfsd*(8), *systemd.timer*(5), *systemd.path*(5), *systemd-sysext*(8)
