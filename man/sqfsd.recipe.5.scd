sqfsd.recipe(5)

# NAME

sqfsd.recipe - describe a SquashFS image, and let systemd build it

# SYNOPSIS

/etc/sqfsd/recipes/_NAME_.conf++
~/.config/sqfsd/recipes/_NAME_.conf

sqfsd-build@_NAME_.service, sqfsd-build@_NAME_.timer, sqfsd-build@_NAME_.path, sqfsd-watch@_NAME_.service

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

*sqfsctl build --dry-run* changes nothing, and does not use the cache. It lists the entries that would change, the version that it
would make, the files that it would delete and the units that it would start.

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

	See *HOOKS*.

*Keep=*
	Keep this many numbered images, from 1 to 1000. See *VERSIONS*.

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
|  Sealing
:  *Verity=*, *DDI=*, *Architecture=*, *SignKey=*, *SignCert=*
|  The output
:  *MaxSize=*

*SourceDateEpoch=* takes the place of *$SOURCE_DATE_EPOCH*. An image holds times, so a file that was only
touched changes it. Set *Mtime=* if that should not count as a change.

# HOOKS

Each unit of *OnChange=* runs at least once after each new image, also across a crash. It may run twice.

- A unit that systemd cannot load fails the build before the output is touched.
- The build does not wait for the units, and its exit status does not tell how they end.
- A unit that failed or never ran is started by the next build, even if that changes nothing or fails.
  *sqfsctl watch* also tries again by itself, after 2 seconds and then twice as long each time, up to 10 minutes.
- If the unit is still running for an earlier image, it runs again when it ends.
- A unit that is added to a recipe does not run for the images that exist.

A hook should have *Type=oneshot* and no *RemainAfterExit=*, since starting an active unit does nothing but bring
a warning. A service of another type counts as done once it has started, unless a later build finds it failed. If it is
still running, the build warns and leaves its start to a later one. To restart a service, name a oneshot unit that
does so.

A template learns the image's path. With *OnChange=upload@.service*, the instance is that path, escaped:

```
[Service]
Type=oneshot
ExecStart=rsync %f mirror:images/
```

A template runs for each version that is still kept, and the runs can overlap. Any other unit runs once for all
versions that it has missed. The instance's name must fit into systemd's 255 bytes.

A transient unit, sqfsd-on-change-\*.service, follows each run and records its success; see *FILES*. Where that
cannot be stored, or the transient unit is not allowed, the build warns and only starts the unit.

# VERSIONS

With *Keep=*, one @v in the file name of *Output=* stands for a number. It starts at 1, and rises only when the image
changes.

```
[Image]
Source=/srv/app
Output=/srv/images/app.raw.v/app_@v.raw
Keep=3
```

This gives app_1.raw, app_2.raw and so on, which are the names of *systemd.v*(7). For *systemd-sysupdate*(8), the
same file name is the *MatchPattern=*. A sealed image's companions come and go with it.

- SHA256SUMS in that directory lists the files of the versions that are kept. Lines for other files stay, so recipes
  can share a directory; their builds then take turns. sqfsd does not sign the list.
- Only files that the recipe made are deleted. A version that was changed since is left with a warning, and forgotten.
- An old version is deleted even if its hook has not succeeded.
- A new number is higher than any that the recipe has used, or that a matching name in the directory has. A crash
  can skip one.
- If the source is a directory, this one must lie outside it, or be excluded.

# WATCHING

*sqfsctl watch* _NAME_ builds once, and then whenever one of these has changed and all have been at rest for a second:

- the source: a directory at any depth, a tar file or a container image;
- the recipe, and the files that it names;
- a directory or symbolic link on the way to any of those.

A change during a build brings another build, and so does an overflow of the kernel's queue of events. The output,
the cache and what *Exclude=* and *ExcludeFrom=* match bring none. A source that never rests is never built.

A failed build does not end the watch. It is tried again at the next change, or after 10 seconds and then twice as
long each time, up to 10 minutes.

Each directory takes one inotify watch. If there are too few, the command fails and names the setting to raise,
*fs.inotify.max_user_watches*. inotify does not see a new mount, a write through a hard link outside the source, or
one by another host on a network file system. Enable the timer too to pick those up.

# FAILED BUILDS

Each failed build leaves an entry in the journal, also one that fails before it has a job for *sqfsctl jobs* to list.
The entry has *MESSAGE_ID=*5b0e7c1d94a8462f8c3d6e21f7a94b58, *ERRNO*, and the recipe's path in *SQFSD_RECIPE*:

```
journalctl SQFSD_RECIPE=/etc/sqfsd/recipes/nightly.conf
```

A failed build also fails sqfsd-build@.service, so *OnFailure=* works there; see *EXAMPLES*. sqfsd-watch@.service stays
active, and shows the failure in *systemctl status*.

# UNITS

The system's manager and each user's have these templates. The instance is the recipe's name.

*sqfsd-build@*_NAME_*.service*
	Runs the build once. Other units can want it and be ordered after it.

*sqfsd-watch@*_NAME_*.service*
	Runs *sqfsctl watch*. Enable it to keep an image current.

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

	It sees nothing in a subdirectory and nothing that changes while the build runs, and it fires on the first file of
	many. So it suits a stamp file that the writer touches when it is done, or a tar that is renamed into place.

# FILES

/var/lib/sqfsd/on-change-v1, *$XDG_STATE_HOME*/sqfsd/on-change-v1 (~/.local/state)
	Root's and a user's record of hooks; the number is the format's version. It has a folder for each output and unit,
	and in that an empty file for each image for which the unit has succeeded. A recipe with *OnChange=* leaves it out
	of its image. If it is deleted, the runs that were owed are forgotten.

.OUTPUT.sqfsd-versions, beside the output
	What *Keep=* has made. The first line is "sqfsd-versions 1", with the format's version; a later format is refused.
	Each further line has a version's number and the SHA-256 of its image, tree, root hash and signature, with "-" for
	a file that it lacks. If the record is deleted, the existing versions count as someone else's.

.OUTPUT.sqfsd-new, beside the output
	The image, until it has its number.

# EXAMPLES

These are installed under share/doc/sqfsd/examples.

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

systemd refuses an image whose signature fits none of its certificates. Version 252 then logs "Failed to decrypt
image" and still exits with 0, so look at *systemd-sysext status*. It merges an image that has no signature; from
version 254, *systemd.image-policy*(7) can forbid that.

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

To be told when a build fails, add /etc/systemd/system/sqfsd-build@.service.d/on-failure.conf:

```
[Unit]
OnFailure=build-failed@%i.service
```

and /etc/systemd/system/build-failed@.service:

```
[Service]
Type=oneshot
ExecStart=journalctl --sync
ExecStart=sh -c 'journalctl -n 20 -u "sqfsd-build@$$0" | mail -s "Build $$0 failed" root' %i
```

# SEE ALSO

*sqfsctl*(1), *sqfsd.manifest*(5), *sqfsd*(8), *systemd.timer*(5), *systemd.path*(5), *systemd-sysext*(8)
