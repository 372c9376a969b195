/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "compat/unpack/follow.h"
#include "compat/unpack/patterns.h"

#define FOLLOWED_LINKS_MAX 256

void follower_done(LinkFollower *follower) {
        arena_done(&follower->arena);
        array_done(&follower->links);
}

const ResolvedEntry *follower_add(LinkFollower *follower,
                                  const ResolvedEntry *parent,
                                  const char *name,
                                  const ImageInode *inode) {
        size_t size = strlen(name) + 1;

        ResolvedEntry *entry = arena_alloc(&follower->arena, sizeof(*entry) + size);
        if (entry) {
                *entry = (ResolvedEntry){ parent, parent ? parent->depth + 1 : 0, *inode };
                memcpy(entry->name, name, size);
        }
        return entry;
}

static int walk_path(LinkFollower *follower, const ResolvedEntry **at, const char *path, Error *error);

static int walk_link(LinkFollower *follower, const ResolvedEntry **at, Error *error) {
        if (follower->links.n >= FOLLOWED_LINKS_MAX)
                return 0;

        _cleanup_free_ char *target = malloc(LIMIT_SYMLINK + 1);
        if (!target || array_append(&follower->links, *at) < 0)
                return error_oom(error);

        int r = image_read_link(follower->image, &(*at)->inode, target, error);
        if (r < 0)
                return r;

        *at = (*at)->parent;
        return *target == '/' ? 0 : walk_path(follower, at, target, error);
}

static int walk_name(LinkFollower *follower, const ResolvedEntry **at, const char *name, Error *error) {
        ImageInode inode;

        int r = image_find(follower->image, &(*at)->inode, name, &inode, error);
        if (r <= 0)
                return r;

        *at = follower_add(follower, *at, name, &inode);
        if (!*at)
                return error_oom(error);
        return inode.type == INODE_SYMLINK ? walk_link(follower, at, error) : 1;
}

static int walk_path(LinkFollower *follower, const ResolvedEntry **at, const char *path, Error *error) {
        bool named = false;
        const char *start;

        for (size_t length; (length = path_next_name(&path, &start)) > 0;) {
                char name[LIMIT_NAME + 1];
                int r = 1;

                if (length > LIMIT_NAME || (*at)->inode.type != INODE_DIRECTORY)
                        return 0;
                *(char *) mempcpy(name, start, length) = 0;

                named = strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
                if (named)
                        r = walk_name(follower, at, name, error);
                else if (length == 2 && !(*at = (*at)->parent))
                        r = 0;
                if (r <= 0)
                        return r;
        }
        return named;
}

int follow_path(LinkFollower *follower, const ResolvedEntry **at, const char *path, Error *error) {
        follower->links.n = 0;
        return walk_path(follower, at, path, error);
}

int follow_link(LinkFollower *follower, const ResolvedEntry **at, Error *error) {
        follower->links.n = 0;
        return walk_link(follower, at, error);
}
