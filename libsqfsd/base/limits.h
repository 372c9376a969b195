/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

/* What an image that we write can hold. sqfsctl(1) states these under LIMITS. */

#define LIMIT_NAME 256           /* bytes in one name; fixed by the format */
#define LIMIT_DEPTH 2048         /* directories above an entry */
#define LIMIT_SYMLINK 4095       /* bytes in a target; Linux refuses more than a page */
#define LIMIT_IDS 65535          /* distinct user and group ids together; fixed by the format */
#define LIMIT_XATTR_NAME 255     /* bytes, with the prefix; Linux's own limit */
#define LIMIT_XATTR_VALUE 65536  /* likewise */
#define LIMIT_ENTRIES 0x7fffffff /* in the whole tree */
#define LIMIT_DEVICE_MAJOR 0xfff
#define LIMIT_DEVICE_MINOR 0xfffff

/* Blocks in one file: 8 TiB at the default block size. The inode table has 4 bytes for each, holes too. */
#define LIMIT_FILE_BLOCKS (1 << 26)

#define LIMIT_FRAGMENT_GROUPS 64  /* each keeps a fragment block open in memory */
#define LIMIT_ALIGNMENT (1 << 26) /* of a file's blocks; as in mksquashfs */

/* Of a container image. */
#define LIMIT_LAYERS 1024
#define LIMIT_MANIFESTS 1024       /* entries below the chosen tag */
#define LIMIT_JSON (1 << 22)       /* bytes in one document; registries take no larger manifest */
#define LIMIT_JSON_TOTAL (1 << 24) /* in all that are read */
