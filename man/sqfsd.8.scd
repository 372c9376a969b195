sqfsd(8)

# NAME

sqfsd - the daemon that packs, unpacks and edits SquashFS images

# SYNOPSIS

sqfsd.service

*sqfsd* [*--system*|*--user*|*--private*] [_OPTION_...]

# DESCRIPTION

sqfsd runs the jobs that *sqfsctl*(1) and other clients hand it over D-Bus. All jobs share one pool of
workers in equal parts, so a small job does not wait for a large one, and a client that stops reading or
writing stalls only its own job. So does a file on a FUSE or NFS mount that hangs, unless it holds up the bus that
carries it. A job that asks for *--idle* gets the workers only when no other wants them.

It needs no set-up. There are three kinds of daemon:

*System*
	Runs as root on the system bus. The first call starts it.

*User*
	Runs as one user on that user's bus. The first call starts it.

*Private*
	A child of one client, on a socket pair. It ignores SIGINT, ends with its client, and runs under the
	client's limits, priority and *$TMPDIR*. A shared daemon has its own.

A shared daemon that a call started leaves after a minute without work, unless its unit is enabled. One that was
started in any other way stays: at boot after *systemctl enable sqfsd*, by *systemctl start* or *restart*, after a
crash, from a shell, or by the bus's *StartServiceByName*.

On SIGTERM it cancels its jobs, which leaves every earlier output as it was. It waits up to 5 seconds for their
clients to fetch the results, and gives up on a job that hangs in a file system after 20.

# WHICH DAEMON A CLIENT USES

Root uses the system's daemon and everyone else their own. If that daemon fails to start, or does not answer in 10
seconds, the client starts a private one instead, and *sqfsctl* gives a warning of the kind "daemon". There is no
warning if the daemon is not installed, if its unit is masked, or if it might give another result:

- under fakeroot, fakechroot or pseudo;
- in a chroot or another user namespace, or without /proc to tell;
- with another user id, primary group or set of file capabilities, or with groups that the daemon lacks;
- if the daemon is another version;
- if the job names more than 16 files, which is all that a bus carries. A private daemon takes 253;
- if the bus hangs up when it is sent the job's descriptors, as it does where SELinux forbids it to pass a directory.
  The client tries them in a call that does nothing, so no job runs twice. With *--system*, *--user* or *--no-wait*
  this is an error.

*sqfsctl status* shows the choice for a job that a bus can carry, and *--no-wait* fails with the reason for a private one. *--system*,
*--user* and *--private* override it.

The client looks for the program in *$SQFSD_DAEMON*; then at ../daemon/sqfsd, ../libexec/sqfsd and sqfsd from
its own directory, if that file belongs to root or to the owner of the client program; then where it was
installed. The front ends of *sqfsd-compat*(7) have the daemon built in, and look for no program.

# OPTIONS

*--system*, *--user*
	Serve that bus. The default is the system bus for root and the user bus for others.

*--private*
	Serve the one client on descriptor 3.

*--config* _FILE_
	Read _FILE_ in place of *sqfsd.conf*(5).

*--workers* _N_
	Override *Workers=*.

*-h*, *--help*, *--version*
	Print and exit.

# ADDRESS SPACE

Under *ulimit -v* or *-d*, or *LimitAS=*, the daemon uses small stacks and few malloc arenas, and lowers the number of
workers, the running jobs and the memory budget to what fits. The image is the same. With the default settings, 64 MiB is
enough for every compressor, and 96 MiB if the source is a tar. Large blocks, high levels and large trees need more. A 32-bit
daemon acts as if it had a limit of 2 GiB.

# SECURITY

A daemon serves its own user and root. On the system bus, anyone else needs the polkit action
*io.sqfsd1.run-job*, which asks for an administrator's password. *A grant amounts to root*: a directory
descriptor carries no rights, so the job reads and writes below it as root, and its outputs belong to root.
A rule finds the method's name with action.lookup("method"). The password is asked for by the session's polkit
agent; on a bare terminal, start *pkttyagent*(1).

The C library matches a client's regular expressions and extended shell patterns, and a cancel cannot interrupt it. A
pattern that repeats a wildcard, such as +(\*)x, takes a time that doubles with each byte of a name, and holds its job
until the daemon is killed.

Only a job's owner and root can see or cancel it. The job of a user whom polkit let in runs without the block
cache. Anyone can read the daemon's settings and counts of jobs.

The system unit has no network, a filter on system calls, and only the capabilities that reading any file and
restoring owners, devices, setuid bits and xattrs take. It sees the host read-only. That does not confine a
job, because a descriptor keeps the mounts of the client that opened it.

# JOURNAL

Each job of a shared daemon leaves one entry, with *MESSAGE_ID=*8d1c6f5e0b7a4e39a2c4d5f17e9b3a60. Without a
journal, it is one line on standard error.

*SQFSD_JOB*, *SQFSD_KIND*, *SQFSD_STATE*, *SQFSD_UID*
	The job's id, kind, last state and owner.

*SQFSD_INPUT*, *SQFSD_OUTPUT*
	The names that the client gave.

*SQFSD_BYTES*, *SQFSD_ELAPSED_USEC*
	How far it got, and how long it ran.

*SQFSD_ERROR*, *ERRNO*
	If it is not done: the error's D-Bus name, and its number.

*SQFSD_WARNING*
	Once for each kind of warning: the kind, the count and an example.

*SQFSD_FIGURE_...*
	Each figure of *io.sqfsd1*(5), in capitals.

```
journalctl -u sqfsd SQFSD_STATE=failed
```

# FILES

/etc/sqfsd/sqfsd.conf, ~/.config/sqfsd/sqfsd.conf
	See *sqfsd.conf*(5).

/run/sqfsd, $XDG_RUNTIME_DIR/sqfsd
	The last job id and the results of detached jobs. *$RUNTIME_DIRECTORY* overrides it.

/var/cache/sqfsd, ~/.cache/sqfsd
	The block cache. *$CACHE_DIRECTORY* overrides it.

# ENVIRONMENT

These serve the test suite, and change no image.

*SQFSD_TEST_HASH_BITS*
	Cuts the hash that finds duplicates to this many bits.

*SQFSD_TEST_IO_DELAY_USEC*
	Holds each io_uring request back for a random time up to this.

# SEE ALSO

*sqfsctl*(1), *sqfsd.conf*(5), *sqfsd.recipe*(5), *io.sqfsd1*(5), *sqfsd-design*(7)
