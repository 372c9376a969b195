/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "base/resolve.h"

typedef struct PathResolver {
        const ResolveOperations *operations;
        void *tree;
        ResolveFlags flags;
        unsigned n_links; /* also bounds the recursion */
} PathResolver;

static int resolve(PathResolver *resolver, const char *path, bool follow_last, Error *error);

static int step(const PathResolver *resolver, const char *name, size_t length, Error *error) {
        const ResolveOperations *operations = resolver->operations;

        if (length > 2 || strspn(name, ".") < length)
                return operations->go_down(resolver->tree, name, length, error);

        int r = operations->require_directory(resolver->tree, error);
        return r < 0 || length == 1 ? r : operations->go_up(resolver->tree, error);
}

static int follow_if_link(PathResolver *resolver, Error *error) {
        const ResolveOperations *operations = resolver->operations;
        const char *target;

        int r = operations->read_link(resolver->tree, &target, error);
        if (r <= 0)
                return r;
        if (++resolver->n_links > RESOLVE_SYMLINKS_MAX)
                return operations->too_many_links(resolver->tree, error);

        if (*target == '/')
                operations->go_to_root(resolver->tree);
        else
                r = operations->go_up(resolver->tree, error);
        return r < 0 ? r : resolve(resolver, target, true, error);
}

static int resolve(PathResolver *resolver, const char *path, bool follow_last, Error *error) {
        for (path += strspn(path, "/"); *path;) {
                size_t length = strcspn(path, "/");
                const char *rest = path + length + strspn(path + length, "/");
                bool must_be_directory =
                        !*rest && path[length] && (resolver->flags & RESOLVE_TRAILING_SLASH);
                bool follow = *rest ? resolver->flags & RESOLVE_FOLLOW : follow_last || must_be_directory;

                int r = step(resolver, path, length, error);
                if (r >= 0 && follow)
                        r = follow_if_link(resolver, error);
                if (r >= 0 && must_be_directory)
                        r = resolver->operations->require_directory(resolver->tree, error);
                if (r < 0)
                        return r;
                path = rest;
        }
        return 0;
}

int resolve_path(const ResolveOperations *operations,
                 void *tree,
                 const char *path,
                 ResolveFlags flags,
                 Error *error) {
        PathResolver resolver = { operations, tree, flags };

        operations->go_to_root(tree);
        return resolve(&resolver, path, flags & RESOLVE_FOLLOW_LAST, error);
}
