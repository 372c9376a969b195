io.sqfsd1(5)

# NAME

io.sqfsd1 - the D-Bus interface of sqfsd

# DESCRIPTION

*sqfsd*(8) has the name *io.sqfsd1* on the system bus or a user's bus. A client opens its files itself,
passes the descriptors to the manager, gets a job object back at once, and waits on that. The interfaces are
also in /usr/share/dbus-1/interfaces/io.sqfsd1.xml, and C programs can use <sqfsd-client.h>.

File names are *ay*, with or without a closing NUL. Every *s* that the daemon sends is safe to print. Later
versions may add members, options, figures and errors. No property signals its changes.

# EXAMPLE

Packs the directory or tar in its first argument into the image in its second, with the jeepney library:

```
import os, sys
from jeepney import DBusAddress, new_method_call
from jeepney.io.blocking import open_dbus_connection
from jeepney.wrappers import unwrap_msg

bus = open_dbus_connection("SYSTEM" if os.geteuid() == 0 else "SESSION", enable_fds=True)

def call(path, interface, method, signature, *body):
    address = DBusAddress(path, "io.sqfsd1", "io.sqfsd1." + interface)
    return unwrap_msg(bus.send_and_get_reply(new_method_call(address, method, signature, body)))

folder, name = os.path.split(os.path.abspath(sys.argv[2]))
_, job = call("/io/sqfsd1", "Manager", "Pack", "hhaya{sv}",
              os.open(sys.argv[1], os.O_RDONLY), os.open(folder, os.O_RDONLY),
              os.fsencode(name), {"compressor": ("s", "xz")})

status = {"State": "queued"}
while status["State"] in ("queued", "running"):
    (variants,) = call(job, "Job", "Wait", "t", 200_000)
    status = {key: value for key, (_, value) in variants.items()}
    print(status["BytesDone"], "of", status["BytesTotal"])

if status["State"] != "done":
    sys.exit(status["ErrorMessage"])
print(status["Figures"]["image_bytes"], "bytes")
```

# THE MANAGER

The object /io/sqfsd1 has the interface *io.sqfsd1.Manager*.

## Starting a job

*Pack*(h input, h output, ay name, a{sv} options) → (t id, o job)++
*Unpack*(h input, h output, ay name, a{sv} options) → (t id, o job)++
*Repack*(h input, h output, ay name, a{sv} options) → (t id, o job)++
*Verify*(h input, a{sv} options) → (t id, o job)

_input_ is open for reading, and not O_PATH. For *Pack* it is a directory, or a tar in a file, pipe or socket.
For the others it is an image in a regular file or on a block device.

_output_ and _name_ are one of these:

A directory, and one name in it
	The file appears under that name when it is complete and synced. If the name is a symbolic link, it is followed
	in the client's mounts: an absolute target starts at the top of the tree in which the directory lies. A client
	in a chroot must follow links itself, as *libsqfsd*(3) does, since a descriptor does not show that root.

A pipe, socket, character device or regular file open for writing, and an empty name
	It gets the finished image, or the tar, as a stream at its own position.

A block device open for reading and writing, and an empty name
	With the option *force*, it is overwritten from its start once the image is complete and known to fit. See
	OUTPUTS in *sqfsctl*(1).

A directory, and an empty name
	What *Unpack* without the option *tar* fills.

A job is canceled when its client leaves the bus, unless it has the option *detach*. A message on the system
bus holds at most 16 descriptors, and under SELinux the bus may hang up on a client that sends it a directory. To
find that out without starting a job, send the descriptors as arguments of *org.freedesktop.DBus.Peer.Ping*. *sqfsd*(8) says who may start a job; set the flag
ALLOW_INTERACTIVE_AUTHORIZATION to let polkit ask for a password.

## Finding a job

*GetJob*(t id) → (o job)++
*ListJobs*() → (aa{sv} jobs)

*ListJobs* gives all properties of each job, by rising id. A caller sees only the jobs of its own user id,
and root sees all.

## Properties

*Version* (s), *PID* (u), *Workers* (u)
	The daemon's version and process, and the size of its pool.

*IO* (s), *IOError* (s)
	"uring"; or "sync", and why io_uring cannot be used.

*MemoryBudget* (t), *MemoryGranted* (t)
	The bytes that running jobs may have for buffers and compressors, and that they have.

*JobsQueued* (u), *JobsRunning* (u), *JobsDone* (t), *JobsFailed* (t), *JobsCanceled* (t)
	Counts over all users, since the process started.

*UID* (u), *GID* (u), *Groups* (au), *Capabilities* (t), *UserNamespace* (t), *RootDevice* (t), *RootInode* (t)
	The daemon's effective ids, the mask of its capabilities that bear on files, the inode of its user
	namespace (0 if unknown), and its root directory. Jobs work with these, so a client with others may want
	a private daemon.

# A JOB

The object /io/sqfsd1/job/_ID_ has the interface *io.sqfsd1.Job*. For other users it does not exist.

*Wait*(t timeout_usec) → (a{sv} properties)
	Returns all properties when the job has ended or the time is up. 0 returns at once, and 2^64 - 1 has no
	limit. Keep it below your D-Bus library's own timeout, which is often 25 seconds.

*Cancel*()
	Asks the job to stop, and returns at once. It does nothing to a job that has ended.

signal *Finished*(s state, s error_name, s error_message)
	Goes to the connection that started the job, and to no other. It never comes before the reply that
	names the job.

The daemon remembers the last 1024 detached jobs until the next boot (a user's daemon: logout), across its own
exits. Another job stays until its client has had the result from *Wait* or has left, for up to 1024 such
jobs. After that it stays while it is among the last 64, or until the daemon exits.

## Properties

*Id* (t), *Kind* (s), *UID* (u), *Detached* (b)
	The number, which is not used again until the next boot or login; "pack", "unpack", "repack" or
	"verify"; the owner; and whether it outlives its client.

*Input* (ay), *Output* (ay)
	What messages call the two.

*State* (s)
	"queued", "running", and at the end "done", "failed" or "canceled".

*BytesDone* (t), *BytesTotal* (t), *ElapsedUSec* (t)
	Progress. The total is 0 while it is unknown, as for a pipe.

The rest are set when the job ends.

*ErrorName* (s), *ErrorMessage* (s), *Errno* (i)
	Empty and 0 if it is done.

*Warnings* (a(ssst))
	For each kind of warning: a stable name, a text, an example and a count.

*Figures* (a{st})
	Numbers by name; see *FIGURES*.

*Details* (a(ss))
	Texts by name, where a name may repeat. A repack or a verify gives *wrapper* for each kind that it updated or
	checked, and *limit_source*. With *dry-run*, *added*, *replaced*, *changed* and *removed* give up to 100 escaped
	paths each.

# OPTIONS

A key is the long name of an option in *sqfsctl*(1), without the dashes, and goes with the same kinds of job.
A file is a descriptor open for reading, and a name for messages.

b
	*strict*, *force*, *idle*, *no-fragments*, *no-tail-packing*, *no-dedup*, *exportable*, *no-pad*, *cache*,
	*one-file-system*, *read-holes*, *ignore-zeros*, *refuse-empty*, *all-root*, *no-xattrs*, *keep-unchanged*,
	*tar*, *no-owners*, *keep-going*, *image-only*, *dry-run*, *no-hard-links*, *verity*, *ddi*

x
	*jobs*, *level*, *block-size*, *cache-size*, *mtime*, *offset*, *erase-block*, *max-size*, *id-offset*,
	*pad-to*

s
	*io*, *compressor*, *preset*, *bcj*, *architecture*

(uu)
	*owner*

ay
	*prefix*, *file-mode*, *directory-mode*, *platform*, *oci-config*, *root-hash*

aay
	*exclude*, *xattrs-exclude*, *action*, *xattrs-add*, *remove*

(hay)
	*cache-dir*, *selinux*, *sort*, *files-from*, *replace-image*, *sign-key*, *sign-cert*

a(hay)
	*exclude-from*, *manifest*, *overlay*, *layer*

a(hayay)
	*put*, whose last member is the path in the image

These have no flag:

*detach* (b)
	The job outlives its client. A private daemon refuses it.

*input-name* (ay), *output-name* (ay)
	What messages call the input and the output.

*umask* (x)
	Mode bits that a new output lacks. The default is 022.

*source-date-epoch* (x)
	The client's *$SOURCE_DATE_EPOCH*; the daemon does not look at its own.

*container* (b), *container-tag* (ay)
	For *Pack*: the input is a saved container image, as a directory or an archive; and which image in it to take.

*verity-file*, *root-hash-file*, *signature-file* (hay)
	For *Verify* and *Repack*: the files of a seal that lie beside the input. The daemon does not look for them.

*staged-changes* (hay)
	For *Repack*: the folder in which a writable mount has staged its changes to the input; see *sqfsd-staging*(7).

*check-edit* (b)
	For *Repack*: make the checks that come before any edit of the input, and end there. Nothing is written.

*sha256* (b)
	For *Pack* and *Repack*: give the SHA-256 of the output as the detail *sha256*.

*paths* (aay)
	For *Unpack*: only what matches these patterns.

*selinux-companions* (a(hay))
	The .homedirs, .local, .subs and .subs_dist files that go with *selinux*, told apart by their names.

The front ends of *sqfsd-compat*(7) use these:

*members* (aay)
	Pack only these paths below the input, each into the root under its last name.

*file-map* (hay)
	Pack only what this file lists. A record is three fields, each ended by a NUL: letters, a path below the input,
	and its path in the image, which is empty for the root. With the letter r a directory brings all that is below it.
	With p the directories above it are those above it in the input. With u the path in the image is one name, which
	gets a suffix such as \_1 if it is taken.

*exclude-shell*, *exclude-regex* (aay)
	Like *exclude*, by the rules of *mksquashfs -wildcards* and *-regex*. One that matches nothing gives no warning.

*exclude-inode* (aay)
	Leave out the file with this _DEVICE_:_INODE_, in decimal, under all its names.

*max-depth* (x), *omit-mounts* (s)
	Leave out entries with more names in their path; and mount points that are files or directories.

*compat-tar*, *skip-tar-root* (b)
	Read a tar as sqfstar does: pass over a hard link whose target is missing, drop a leading "../", and give mode 0777 to
	a root that no member describes. And pass over a member for the root.

*default-mode*, *root-mode* (ay), *default-uid*, *default-gid*, *default-time*, *root-uid*, *root-gid*, *root-time* (x)
	For *Pack*: describe the directories that the source only implies, and then the root. Every other option wins over these.

*newest-time* (s)
	For *Pack*: the entries that get the time of the newest one, with commas between them: implicit (directories),
	untimed (lines of a manifest), root, all.

*no-sparse* (b)
	Store blocks of zeros like any others. For *Unpack*: write holes as zeros, in a tar too.

*statistics* (b)
	For *Pack*: add the figures from which a front end prints the summary of mksquashfs.

*xattrs-exclude-regex*, *xattrs-include-regex* (ay)
	Leave out the extended attributes whose names match, or do not match, an extended regular expression.

*action-socket* (hay)
	A stream socket on which the job asks the client to print a line of the log, or to run a test of
	*sqfsd.actions*(5) on the host. A value of *action* is logged if it starts with "log:", "log-true:" or "log-false:".
	The protocol on it is between programs of one build. It may change in any release, and no promise of
	compatibility covers it.

*manifest-yields* (b)
	The source and the other options win over manifests.

*pseudo*, *pseudo-data* (a(hay))
	For *Pack*: manifests that follow the rules of mksquashfs, and for each a regular file with the content of its
	lines of type R, from the descriptor's position on. Their entries count as part of the source, and never replace
	one of it. Paths follow symbolic links on the way. A line that makes an entry makes its missing parents too, with mode 755
	and root as their owner. Lines of type m and x come last, and x replaces a value. Type L names the path of
	another line, spelled as there.

*pseudo-links* (hay)
	The directory below which their lines of type l name files. A file that is in the source too is a hard link.
	Such a line may end in a second path, in quotes. If the image has another file there, that gives the warning *link-to-host*.

*pseudo-default* (ay), *pseudo-overrides* (b)
	A line of type d or D for the parents that nothing defines, also those of the types m and x; and whether a line's mode and owner win over the
	other options.

*append-to* (hay), *append-offset* (x)
	For *Pack*: the output is this image with the entries of the source added to its root, after whatever its file has
	before the offset. As in a repack its stored blocks are copied and its settings stay. No option changes its
	entries, and a file whose content it has is not stored again, unless an action or *sort* says how to store it.

*append-root* (ay), *append-renames* (b)
	The old root becomes a directory of this name; and a new entry whose name is taken gets the suffix \_1, \_2 and so
	on, where it would be an error. The first 256 tries of another name are details *renamed*, with a slash between the two names.

*streamed* (b)
	For *Pack*: the superblock follows the image, and "HSQS" and zeros take its place.

*dictionary-size*, *lc*, *lp*, *pb* (x), *extreme* (b), *window-bits* (x)
	For *Pack*: liblzma's settings of these names, and zlib's window.

*strategies*, *lzo-algorithm* (s)
	For *Pack*: the values of *mksquashfs -Xstrategy* and *-Xalgorithm*, but for lzo1x\_999, which *level* chooses.

*record-options* (b)
	For *Pack*: write the options block as squashfs-tools 4.7 does, though older tools refuse it for zstd's negative levels and
	xz's latest filters. A filter that liblzma lacks is then a warning.

*inexact-level* (b)
	For *Pack*: the parser of *preset* works in spite of *level* and *extreme*. These still go into the options block, and
	hold for the blocks that the library gets. With gzip, *level* is taken as zlib's, and below 4 libdeflate runs
	one higher in place of the parser.

*compat-layout* (b)
	For *Pack*: lay the data out as mksquashfs does. Tails fill one fragment block at a time, whatever their kind
	of content, and with *sort*, files of equal priority are stored last to first.

*uncompressed* (s)
	For *Pack*: the parts to store raw, with commas between them: inodes, ids, data, fragments, xattrs.

*uid*, *gid*, *image-time* (x)
	For *Pack*: one half of *owner*, and the superblock's time.

*entry-list* (hay)
	For *Unpack*: a regular file that names each entry to take beside the root. A record is the entry's depth
	in decimal, from 1, a slash, its name and a NUL. They come in the image's order, a directory before what is in it.

*keep-existing* (b)
	For *Unpack* without *force*: the directory need not be empty. An entry whose name it has is left out with all
	below it, and gives the warning "exists".

*file-umask* (x)
	For *Unpack* to a directory: mode bits that regular files lose. As with unsquashfs, a file keeps them if it has
	the sticky bit, or is read-only and has extended attributes.

*content-only* (b)
	For *Unpack* with *tar* to a descriptor: write only the content of each file, once for all its names, with
	holes as zeros.

*tar-root* (ay), *tar-strip* (x)
	For *Unpack* to a tar: what to call the root in place of ".", where "/" leaves its entry out; and how many
	names to drop from the front of each path. For *Pack* from a tar, *tar-root* is the directory that becomes the
	root, written like a/b. Members outside of it are left out.

*retarget-symlinks* (b)
	For *Pack* with *tar-root*: a symbolic link to a/b/c or /a/b/c leads to /c.

*contents-of* (ay)
	For *Unpack*: the directory that stands for the root, also to *paths* and *entry-list*. The output keeps its own
	owner, mode and time.

*no-modes*, *no-times*, *keep-set-id* (b)
	For *Unpack* to a directory. Directories get mode 755, files 644, FIFOs and sockets 700 and devices 0, less *umask*.
	Entries keep the time at which they are made. Set-id bits are restored in spite of *no-owners*.

# FIGURES

One that does not apply is left out. Every job has *workers*, the number that it could use. One that writes
an image or a tar has *ring*, 1 if it used io_uring, and *unchanged*, 1 if it left the output untouched.

Pack
	*entries*, *inodes*, *files*, *directories*, *content_bytes*, *image_bytes*, *duplicate_files*,
	*duplicate_bytes*, *hole_bytes*, *fragment_blocks*, *fragment_read_backs*, *data_read_backs*, *cache_hits*
	and *cache_misses*, as under JSON in *sqfsctl*(1).

	*output_bytes* is the size of the whole file. With *dry-run* there are the figures of a repack's, and *unchanged*.

	From a container image, also *layers*, and the details *manifest_digest* and *config_digest*.

	With *statistics*, also from the superblock *superblock_flags*, *compressor_id*, *block_size*, *fragments*, *ids* and *used_bytes*;
	the counts *symlinks*, *devices*, *fifos*, *sockets*, *hard_links*, *empty_files*, *uids* and *gids*; *file_content_bytes* and
	*file_blocks*, of all files before compression; and *inode_table_bytes*, *directory_table_bytes* and *xattr_table_bytes*,
	with *inode_table_expanded_bytes*, *directory_table_expanded_bytes* and *xattr_table_expanded_bytes*.
	Each id is a detail, uid or gid.

Repack
	*input_bytes* and *output_bytes*, with any wrapper; *image_bytes*; *copied_bytes*, stored data that was
	taken over as it was; and *rewritten_fragments*. Unless it only copied, also those of a pack, which then
	count new data only. *limit_bytes* is the file's size limit, if one is known. With *dry-run*, also after a
	failure for lack of room: *dry_run* and *fits*, 1 or 0; *input_image_bytes*; *entries_added*,
	*entries_replaced*, *entries_changed* and *entries_removed*.

Unpack
	*entries*, *content_bytes*, *fragment_blocks_read*, and for a tar *tar_bytes*. For a directory, what was
	made: *files*, *directories*, *symlinks*, *devices*, *fifos* and *sockets*, and *hard_links* for later names.

Verify
	*entries*, *inodes*, *image_bytes*; *blocks* and *raw_bytes*, the data blocks checked and the bytes stored
	without compression; *damaged_files* and *damaged_blocks*; and *limit_bytes*. For a sealed image, each 1 or 0: *root_hash_checked*, if
	something stated the root hash; *signed*; and *signature_checked*, if *sign-cert* was given.

A job that writes or verifies a seal has the details *seal* and *root_hash*. One that appends a tree has *hash_offset*.

# ERRORS

Each name starts with "io.sqfsd1.Error.". A call is refused with:

*UnknownOption*
	A key that this method does not take.

*InvalidOption*
	A value of the wrong type or out of range, or a key given twice.

*BadDescriptor*
	A descriptor of the wrong kind, or not open in the right mode.

*InvalidName*
	The name is ".", "..", longer than 255 bytes, holds a slash or a NUL, or must be empty.

*LimitExceeded*
	A limit of *sqfsd.conf*(5); more than 256 calls of *Wait* on one job; or more than 128 calls, or 64 of one
	user, that wait for polkit.

*NoSuchJob*
	*GetJob* finds none that the caller may see.

*ShuttingDown*
	The daemon is leaving, which takes at most 20 seconds. Call again: once it has left, the bus starts another.

The standard errors *InvalidArgs*, *AccessDenied*, *InteractiveAuthorizationRequired* and *UnknownObject* of
org.freedesktop.DBus.Error have their usual meanings.

A job ends with:

[[ *Name*
:[ *Cause*
|  *Canceled*
:  *Cancel*, its client left, or the daemon was stopped
|  *Exists*
:  The output is there, and *force* is not set
|  *NotFound*
:  A file or an entry is missing
|  *NotPermitted*
:  No permission, or a read-only file system
|  *NoSpace*
:  A full disk, a quota or a size limit
|  *NoMemory*
:  Out of memory
|  *BadInput*
:  A damaged image or tar
|  *Invalid*
:  Options that do not go together, or bad text in a file
|  *NotSupported*
:  A missing feature, or a warning under *strict*
|  *DaemonDied*
:  The daemon of a detached job was killed
|  *Failed*
:  Anything else; see *Errno*

# SEE ALSO

*sqfsd*(8), *sqfsd.conf*(5), *sqfsctl*(1), *busctl*(1)
