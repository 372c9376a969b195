/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "tree/selinux.h"

#if HAVE_SELINUX

#include <fcntl.h>
#include <selinux/label.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/library.h"
#include "base/text-file.h"
#include "tree/xattr.h"

#define LABEL_XATTR "security.selinux"
#define UNLABELED "system_u:object_r:unlabeled_t:s0"

#define SELINUX_FUNCTIONS(X) \
        X(freecon) X(selabel_close) X(selabel_lookup_raw) X(selabel_open) X(selinux_set_callback)

struct Labeler {
        struct {
                SELINUX_FUNCTIONS(LIBRARY_MEMBER)
        } library;
        struct selabel_handle *handle;
        const char *name;
};

/* libselinux opens files by path and finds their companions by suffix, so it gets copies in a folder that
 * lasts only while it loads them. The copies also have plain line ends, whatever the originals have. */
typedef struct ContextsCopies {
        char *folder;
        ARRAY(char *) paths;
} ContextsCopies;

typedef struct LabelWalk {
        Labeler *labeler;
        Tree *tree;
        bool replace;
} LabelWalk;

/* libselinux's first error message on this thread. Its log callback has no argument to pass a buffer in. */
static _Thread_local char library_message[256];

_printf_(2, 3) static int save_library_message(int type, const char *format, ...) {
        va_list arguments;

        if (library_message[0] == 0 && (type == SELINUX_ERROR || type == SELINUX_WARNING)) {
                va_start(arguments, format);
                (void) vsnprintf(library_message, sizeof(library_message), format, arguments);
                va_end(arguments);
                library_message[strcspn(library_message, "\n")] = 0;
        }
        return 0;
}

/* The host's policy, if it has one, is not the image's. So only the form is checked: user:role:type. */
static int check_context(char **context) {
        const char *colon = strchr(*context, ':');

        errno = EINVAL;
        return colon && strchr(colon + 1, ':') ? 0 : -1;
}

static void copies_done(ContextsCopies *copies) {
        for (size_t i = 0; i < copies->paths.n; i++) {
                (void) unlink(copies->paths.items[i]);
                free(copies->paths.items[i]);
        }
        array_done(&copies->paths);
        if (copies->folder)
                (void) rmdir(copies->folder);
        free(copies->folder);
}

static int copy_lines(const ContextsFile *from, const char *path, Report *report, Error *error) {
        _cleanup_(text_file_done) TextFile file = { .fd = from->fd, .name = from->name, .report = report };
        char *line;
        int r;

        FILE *copy = fopen(path, "wxe");
        if (!copy)
                return error_set_errno(error, -errno, "cannot make a temporary copy of %s", from->name);

        while ((r = text_file_next(&file, &line, error)) > 0)
                fprintf(copy, "%s\n", line);

        bool failed = ferror(copy);
        if ((fclose(copy) != 0 || failed) && r >= 0)
                return error_set_errno(error, -errno, "cannot make a temporary copy of %s", from->name);
        return r;
}

static int make_copies(
        const ContextsFile *files, size_t n_files, Report *report, ContextsCopies *copies, Error *error) {
        const char *place = secure_getenv("TMPDIR");
        _cleanup_free_ char *folder = NULL;

        if (asprintf(&folder, "%s/sqfsd-XXXXXX", place && *place ? place : "/tmp") < 0)
                return folder = NULL, error_oom(error);
        if (!mkdtemp(folder))
                return error_set_errno(error, -errno,
                                       "cannot make a temporary copy of %s ($TMPDIR says where)",
                                       files->name);
        copies->folder = TAKE_PTR(folder);

        for (size_t i = 0; i < n_files; i++) {
                const char *suffix = i > 0 ? strrchr(basename(files[i].name), '.') : NULL;

                if (array_reserve(&copies->paths, 1) < 0 ||
                    asprintf(&copies->paths.items[i], "%s/contexts%s", copies->folder, suffix ?: "") < 0)
                        return error_oom(error);
                copies->paths.n++;

                int r = copy_lines(&files[i], copies->paths.items[i], report, error);
                if (r < 0)
                        return r;
        }
        return 0;
}

static int load_contexts(Labeler *labeler, const char *path, Error *error) {
        /* Validating compiles each expression now, rather than skipping a bad one later. */
        const struct selinux_opt options[] = { { SELABEL_OPT_PATH, path }, { SELABEL_OPT_VALIDATE, "1" } };

        labeler->library.selinux_set_callback(SELINUX_CB_LOG,
                                              (union selinux_callback){ .func_log = save_library_message });
        labeler->library.selinux_set_callback(SELINUX_CB_VALIDATE,
                                              (union selinux_callback){ .func_validate = check_context });

        library_message[0] = 0;
        labeler->handle = labeler->library.selabel_open(SELABEL_CTX_FILE, options, ELEMENTSOF(options));
        if (library_message[0] == 0)
                return labeler->handle ? 0 : error_set_errno(error, -errno, "cannot load %s", labeler->name);
        if (strncmp(library_message, path, strlen(path)) == 0)
                return error_set(error, -EINVAL, "%s%s", labeler->name, library_message + strlen(path));
        return error_set(error, -EINVAL, "%s: %s", labeler->name, library_message);
}

int labeler_new(const ContextsFile *files, size_t n_files, Report *report, Labeler **ret, Error *error) {
        _cleanup_(copies_done) ContextsCopies copies = {};

        assert(n_files > 0);

        _cleanup_(labeler_freep) Labeler *labeler = calloc(1, sizeof(*labeler));
        if (!labeler)
                return error_oom(error);
        labeler->name = files->name;

        int r = library_load(SONAME_SELINUX, LIBRARY_NAMES(SELINUX_FUNCTIONS), &labeler->library, error);
        if (r >= 0)
                r = make_copies(files, n_files, report, &copies, error);
        if (r >= 0)
                r = load_contexts(labeler, copies.paths.items[0], error);
        if (r < 0)
                return r;

        *ret = TAKE_PTR(labeler);
        return 0;
}

Labeler *labeler_free(Labeler *labeler) {
        if (labeler && labeler->handle)
                labeler->library.selabel_close(labeler->handle);
        free(labeler);
        return NULL;
}

static int label_node(Node *node, void *userdata, Error *error) {
        const LabelWalk *walk = userdata;
        const Labeler *labeler = walk->labeler;
        bool has_label = xattr_set_find(node->inode->xattrs, LABEL_XATTR);
        char *context = NULL;

        if (has_label && !walk->replace)
                return 0;

        _cleanup_free_ char *path = node_path(node);
        if (!path)
                return error_oom(error);
        if (labeler->library.selabel_lookup_raw(labeler->handle, &context, path, node->inode->mode) < 0 &&
            errno != ENOENT)
                return error_set_errno(error, -errno, "%s: cannot look up %s", labeler->name, path);
        if (!context && has_label)
                return 0;

        const char *label = context ?: UNLABELED;
        int r = tree_set_xattr(walk->tree, node->inode,
                               &(Xattr){ LABEL_XATTR, (const uint8_t *) label, strlen(label) }, error);
        labeler->library.freecon(context);
        return r;
}

int labeler_apply(Labeler *labeler, Tree *tree, bool replace, Error *error) {
        return tree_walk(tree_root(tree), label_node, &(LabelWalk){ labeler, tree, replace }, error);
}

#else

int labeler_new(_unused_ const ContextsFile *files,
                _unused_ size_t n_files,
                _unused_ Report *report,
                _unused_ Labeler **ret,
                Error *error) {
        return error_set(error, -EOPNOTSUPP, "this build lacks SELinux support");
}

Labeler *labeler_free(_unused_ Labeler *labeler) {
        return NULL;
}

int labeler_apply(_unused_ Labeler *labeler,
                  _unused_ Tree *tree,
                  _unused_ bool replace,
                  _unused_ Error *error) {
        return -EOPNOTSUPP;
}

#endif
