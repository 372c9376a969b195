/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Collects the owners. An inode holds indexes into a table of ids. In 4.0 users and groups share one table
 * of metadata blocks. Version 3 has a short, uncompressed array of each, the groups right after the users.
 */

#include "base/limits.h"
#include "pack/tables/writer.h"

static int too_many_ids(const TableWriter *writer, const IdList *list, const Node *node, Error *error) {
        static const char advice[] = "--all-root or --owner gives every entry the same";
        _cleanup_free_ char *path = node_path(node);

        if (writer->dialect->major == 4)
                return error_set(error, -EOVERFLOW,
                                 "%s: an image holds at most %u distinct user and group ids; %s",
                                 path ?: node->name, LIMIT_IDS, advice);
        return error_set(error, -EOVERFLOW, "%s: SquashFS 3 holds at most %u distinct %s ids; %s",
                         path ?: node->name, OLD_IDS_MAX, list == &writer->users ? "user" : "group", advice);
}

static int
add_id(TableWriter *writer, IdList *list, const Node *node, uint32_t id, uint16_t *ret, Error *error) {
        uint64_t index = hashmap_get(&list->indexes, id);

        if (index == 0) {
                if (list->ids.n == (writer->dialect->major == 4 ? LIMIT_IDS : OLD_IDS_MAX))
                        return too_many_ids(writer, list, node, error);

                index = list->ids.n + 1;
                if (hashmap_add(&list->indexes, id, index) < 0 || array_append(&list->ids, id) < 0)
                        return error_oom(error);
        }

        *ret = index - 1;
        return 0;
}

int table_add_owner(TableWriter *writer, const Node *node, InodeFields *fields, Error *error) {
        const Inode *inode = node->inode;
        bool old = writer->dialect->major < 4;

        int r = add_id(writer, &writer->users, node, inode->uid, &fields->uid_index, error);
        if (r < 0)
                return r;

        if (old && inode->gid == inode->uid) {
                fields->gid_index = OLD_GID_IS_UID;
                return 0;
        }
        return add_id(writer, old ? &writer->groups : &writer->users, node, inode->gid, &fields->gid_index,
                      error);
}

void table_add_ids(TableWriter *writer) {
        for (size_t i = 0; i < writer->users.ids.n; i++)
                metadata_put(&writer->ids, u32_encode(writer->dialect, writer->users.ids.items[i]));
}

static int encode_list(const Dialect *dialect, const IdList *list, Buffer *buffer) {
        for (size_t i = 0; i < list->ids.n; i++) {
                Record id = u32_encode(dialect, list->ids.items[i]);

                if (buffer_append(buffer, id.bytes, id.size) < 0)
                        return -ENOMEM;
        }
        return 0;
}

int table_encode_old_ids(const TableWriter *writer, Buffer *ret) {
        int r = encode_list(writer->dialect, &writer->users, ret);

        return r < 0 ? r : encode_list(writer->dialect, &writer->groups, ret);
}
