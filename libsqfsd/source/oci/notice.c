/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Someone who packs a saved container image without a prefix gets its blobs as files, which is seldom meant.
 */

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/hex.h"
#include "source/internal.h"

static bool has_name_of_digest(const Node *directory) {
        for (uint32_t i = 0; i < directory->inode->directory.n_children; i++) {
                const char *name = directory->inode->directory.children[i]->name;

                if (strspn(name, HEX_DIGITS) == 64)
                        return true;
        }
        return false;
}

static const char *prefix_for(const Tree *tree, bool is_archive) {
        const Node *root = tree_root(tree);
        bool is_layout = tree_child(tree, root, "oci-layout") && tree_child(tree, root, "index.json");

        if (is_layout && !is_archive)
                return "oci:";
        if (tree_child(tree, root, "manifest.json") && (is_layout || has_name_of_digest(root)))
                return "docker-archive:";
        return is_layout ? "oci-archive:" : NULL;
}

void source_notice_container_image(const Source *source) {
        const char *prefix = prefix_for(source->tree, source->settings.plain_input == PLAIN_TAR);
        char example[PATH_MAX];

        if (!prefix || source->settings.plain_input == PLAIN_UNKNOWN)
                return;

        (void) snprintf(example, sizeof(example), "%s%s", prefix,
                        strcmp(source->name, "standard input") == 0 ? "-" : source->name);
        report_note(
                source->report, "container-image",
                "the source is a container image, whose blobs are packed as plain files; to pack its root file system, name it with a prefix",
                example);
}
