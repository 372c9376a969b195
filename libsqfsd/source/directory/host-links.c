/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* Reads the host's files that pseudo files of type l name. They are scanned as a file list of their own,
 * which no exclude applies to. That scan shares its table of hard links with the source's, so a file that
 * both meet is one inode. */

#include <stdio.h>
#include <sys/mman.h>

#include "source/internal.h"

#define INDEX_TEXT_MAX sizeof("18446744073709551615")

static bool is_host_link(const PseudoEntry *entry) {
        return entry->line->action == MANIFEST_LINK && entry->line->to_host;
}

/* Each file is listed under the index of its entry. */
static int write_list(const PseudoSet *set, Error *error) {
        _cleanup_close_ int fd = memfd_create("links", MFD_CLOEXEC);
        int r = fd;

        for (size_t i = 0; r >= 0 && i < set->entries.n; i++)
                if (is_host_link(&set->entries.items[i]))
                        r = dprintf(fd, "%c%s%c%zu%c", 0, set->entries.items[i].line->target, 0, i, 0);
        return r < 0 ? error_set_errno(error, -errno, "cannot list the files to link to") : TAKE_FD(fd);
}

static int scan_list(Source *source, int list_fd, Node *top, Error *error) {
        const SourceSettings *settings = &source->settings;
        Source scanned = {
                .tree = source->tree,
                .report = source->report,
                .settings = { .edits.xattrs = settings->edits.xattrs,
                              .read_holes = settings->read_holes,
                              .no_hard_links = settings->no_hard_links,
                              .file_map = { list_fd, "the files to link to" },
                              .host_links = settings->host_links },
                .host_files = TAKE_VALUE(source->host_files, (Hashmap){}),
        };

        int r = source_add_directory(&scanned, top, settings->host_links.fd, settings->host_links.name,
                                     error);
        int adopted = scanned.inputs.n > 0 ? source_adopt(source, scanned.inputs.items[0], NULL, error) : 0;

        array_done(&scanned.inputs);
        hashmap_done(&scanned.host_files);
        return r < 0 ? r : adopted;
}

int source_read_host_links(Source *source, Error *error) {
        PseudoSet *set = &source->settings.edits.pseudo;

        if (!source->settings.host_links.name)
                return 0;

        Node *top = tree_new_top(source->tree);
        _cleanup_close_ int list_fd = top ? write_list(set, error) : error_oom(error);
        int r = list_fd < 0 ? list_fd : scan_list(source, list_fd, top, error);

        for (size_t i = 0; r >= 0 && i < set->entries.n; i++) {
                PseudoEntry *entry = &set->entries.items[i];
                char name[INDEX_TEXT_MAX];

                if (!is_host_link(entry))
                        continue;

                (void) snprintf(name, sizeof(name), "%zu", i);
                const Node *node = tree_child(source->tree, top, name);
                if (!node || S_ISDIR(node->inode->mode))
                        return error_set(error, -EISDIR, "%s cannot have a hard link", entry->line->target);
                entry->inode = node->inode;
        }
        return r;
}
