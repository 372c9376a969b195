sqfsd.actions(5)

# NAME

sqfsd.actions - rules that exclude, change and move entries while a directory is packed

# SYNOPSIS

*sqfsctl pack* _DIR_ _IMAGE_ *--action* 'chmod(go-w) @ type(f) && !name(\*.log)'++
*mksquashfs* _DIR_ _IMAGE_ *-action* 'exclude @ filesize(>1M)'

# DESCRIPTION

The language is that of mksquashfs 4.7.5. A rule is an action, *@*, and an expression. The action is done to each
entry for which the expression is true.

An expression joins tests with *&&* and *||*, from left to right; neither binds more tightly. *!* negates, and
brackets group, up to 64 deep. Empty brackets after a name may be left out. An argument that holds a blank or any of
*( ) ! , @ && ||* goes in double quotes. A backslash protects the next character, within quotes too.

# ACTIONS

Each stage is finished for the whole tree before the next begins. Within one, rules apply in the order given.

[[ *Stage*
:[ *Action*
:< *Effect*
|  1
:  exclude
:  Leaves the entry out, and does not read what is below it
|  2
:  uid(_USER_), gid(_GROUP_), guid(_USER_,_GROUP_)
:  Sets the owner, by name or number
|  
:  chmod(_MODE_), mode(_MODE_)
:  As *chmod*(1); not for symbolic links
|  
:  compressed, uncompressed
:  Overrides the image's setting for a file
|  
:  fragments, no-fragments
:  Likewise
|  
:  tailend, no-tailend
:  Likewise; also spelled always-use-fragments and dont-always-use-fragments
|  
:  align(_SIZE_)
:  Starts a file at a multiple of a power of two, up to 64M
|  
:  noop
:  Nothing; for the log
|  3
:  move(_PATH_)
:  As *mv*(1), from the entry's directory. A move that cannot be made is left out, with a warning
|  4
:  prune
:  Removes the entry. Symbolic links are tested first, and a directory after what it holds
|  5
:  empty(all), empty(source), empty(excluded)
:  Removes an empty directory: any, one that was empty, or one that has lost its entries
|  6
:  xattrs-exclude(_REGEX_), xattrs-include(_REGEX_)
:  Drops the extended attributes that match, or that do not
|  
:  xattrs-add(_NAME_=_VALUE_)
:  Adds one, written as in *sqfsd.manifest*(5)
|  
:  fragment(_NAME_)
:  Shares fragment blocks only within this group, of up to 64

Pseudo files are made after stage 2. The root gets the actions of stage 2 after stage 5. Manifests, and options such
as *--all-root*, apply after all stages: tests do not see them, and they win. *--sort* in *sqfsctl*(1) says what follows
from the choices of storage.

# TESTS

A number _N_ may end in K, M or G, and start with *<*, *<=*, *>=* or *>*; *-* and *+* mean less and more. Each test of a
number has a form for a range with both ends, such as *depth\_range(2, 4)*. Patterns are the shell's, with its
extended forms, and no wildcard matches a slash.

[[ *Test*
:< *True if*
|  name(_PATTERN_), pathname(_PATTERN_)
:  The name, or the path in the image, matches
|  subpathname(_PATTERN_)
:  The path, or a directory above it, matches
|  type(_LETTER_)
:  It is of the type f, d, l, c, b, p or s
|  size(_N_), filesize(_N_), dirsize(_N_)
:  Any entry, a file or a directory has this size on the host
|  blocks(_N_), fileblocks(_N_), dirblocks(_N_)
:  Likewise, in allocated units of 512 bytes
|  tailsize(_N_)
:  A file has this much after its last whole block
|  inode(_N_), nlink(_N_)
:  The host gives it this number, or this many links
|  uid(_N_), gid(_N_), user(_NAME_), group(_NAME_)
:  It has this owner
|  perm(_MODE_), perm(-_MODE_), perm(/_MODE_)
:  It has just these bits, all of them, or any
|  depth(_N_)
:  Its path has this many names
|  true, false
:  Always, and never

These need the whole tree, so they work with every action but *exclude*:

[[ *Test*
:< *True if*
|  dircount(_N_)
:  A directory has this many entries
|  absolute
:  It is a symbolic link whose target starts with a slash
|  exists
:  It is no symbolic link, or leads to an entry of the image through relative links alone
|  readlink("_EXPRESSION_")
:  It is a symbolic link, and this holds for that entry
|  eval(_PATH_, "_EXPRESSION_")
:  This holds for the entry at the path, which starts at the root or at the entry itself

The daemon runs no command and follows no link on a client's behalf. So these work only in *mksquashfs*, which does
that itself:

[[ *Test*
:< *True if*
|  stat("_EXPRESSION_")
:  This holds for the status that the host gives after following links
|  file(_REGEX_)
:  The output of *file -b* matches
|  exec(_COMMAND_)
:  The command succeeds in /bin/sh, with *$NAME*, *$PATHNAME* and *$SOURCE\_PATHNAME* set

# FILES AND LOGS

*mksquashfs -action-file* reads a rule from each line. A backslash at the end joins the next line, and a line that
starts with *#* is a comment. *-log-action* prints each evaluation, and *-true-action* and *-false-action* those with
that result. Each has a form with *-file*.

# LIMITS

Actions need a directory as the source, and cannot be combined with *--prefix*. With any action, the directory is
scanned on one thread.

# SEE ALSO

*sqfsctl*(1), *sqfsd-compat*(7), *sqfsd.manifest*(5)
