sqfsd.conf(5)

# NAME

sqfsd.conf - the pool size and limits of a shared sqfsd

# SYNOPSIS

/etc/sqfsd/sqfsd.conf++
~/.config/sqfsd/sqfsd.conf

# DESCRIPTION

The system's daemon reads the first file, and a user's daemon the second (under *$XDG_CONFIG_HOME* if that
is set). A private daemon reads neither. The file is optional, and is read at start-up. No setting changes
the bytes of an image.

```
[Daemon]
Workers=4
MemoryBudget=512M
IdleExitSec=10min
```

The syntax is that of *sqfsd.recipe*(5), with the one section *[Daemon]*. An empty value stands for the
default. An unknown key or a bad value keeps the daemon from starting, and its message gives the line.

# KEYS

*Workers=*
	Threads in the pool that all jobs share, from 0 to 1024. The default is one for each CPU that the
	affinity mask and the cgroup's quota allow. With 0, each job works serially on its own thread.

*IdleExitSec=*
	How long a daemon that the bus started stays without work: 90, 90s, 5min or 2h. 0 is for ever. The
	default is 60 seconds.

Each limit below has a twin, such as *MaxJobsPerUser=*, that counts only the jobs of one user id.

[[ *Key*
:] *In all*
:] *PerUser*
:[ *Past it, a job*
|  *MaxJobs=*
:  1024
:  512
:  is refused
|  *MaxDescriptors=*
:  8192
:  4096
:  is refused
|  *MaxRunningJobs=*
:  128
:  96
:  waits
|  *MemoryBudget=*
:  half of memory
:  the same
:  waits

*MaxJobs=*
	Jobs that are queued or running.

*MaxDescriptors=*
	Files that clients have passed in for those jobs: the input, the output, and one for each option that
	names a file. It is lowered to a quarter of the daemon's open-file limit.

*MaxRunningJobs=*
	Jobs that have a thread. It is lowered to one for each 128 files of the open-file limit.

*MemoryBudget=*
	Bytes, at least 1M, for the running jobs' blocks in flight and their compressors. "Memory" is the host's, or the
	cgroup's limit if that is lower. A job starts when its minimum fits. It gets more, up to what it needs
	for full speed, only out of the first half of the budget, so stalled jobs leave room for others. A lone
	job always runs.

	Each worker keeps a compressor for each job, so a job that gets less than it could use runs on fewer workers.
	A repack reserves enough for the largest block size and compressor, unless *-b* and *-c* name them.

	The budget leaves out what grows with the tree, and the decompressor of a tar. Use *MemoryMax=* in the unit
	for a hard limit.

A limit on address space lowers *Workers=*, *MaxRunningJobs=* and *MemoryBudget=*; see *sqfsd*(8).

Queued jobs start in the order of their arrival, but one that does not fit holds up none that does.

# SEE ALSO

*sqfsd*(8), *io.sqfsd1*(5), *systemd.resource-control*(5)
