/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <sys/stat.h>

#include "base/bytes.h"
#include "staging/records.h"

typedef enum RecordType {
        RECORD_NODE = 1,
        RECORD_TARGET,
        RECORD_ENTRY,
        RECORD_FORGET_ENTRY,
        RECORD_XATTR,
        RECORD_REMOVE_XATTR,
        RECORD_BLOCKS,
} RecordType;

#define HEAD_SIZE 16
#define NUMBERS_MAX 12

/* Every type has this form, and uses what it needs. */
typedef struct StagedRecord {
        RecordType type;
        NodeId id;
        size_t n_numbers;
        uint64_t numbers[NUMBERS_MAX];
        const char *text;
        const void *value;
        size_t value_size;
} StagedRecord;

static void add(StagingUpdate *update, const StagedRecord *record) {
        uint8_t head[HEAD_SIZE + NUMBERS_MAX * sizeof(uint64_t)];
        const char *text = record->text ?: "";
        size_t text_size = strlen(text) + 1;

        poke_le32(head, record->type | record->n_numbers << 8 | text_size << 16);
        poke_le32(head + 4, record->value_size);
        poke_le64(head + 8, record->id);
        for (size_t i = 0; i < record->n_numbers; i++)
                poke_le64(head + HEAD_SIZE + 8 * i, record->numbers[i]);

        if (buffer_append(&update->bytes, head, HEAD_SIZE + 8 * record->n_numbers) < 0 ||
            buffer_append(&update->bytes, text, text_size) < 0 ||
            (record->value_size > 0 && buffer_append(&update->bytes, record->value, record->value_size) < 0))
                update->out_of_memory = true;
}

void update_set_node(StagingUpdate *update, NodeId id, const StagedAttributes *a) {
        add(update, &(StagedRecord){ RECORD_NODE,
                                     id,
                                     NUMBERS_MAX,
                                     { a->mode, a->uid, a->gid, a->n_links, a->device_major, a->device_minor,
                                       a->mtime.seconds, a->mtime.nanoseconds, a->ctime.seconds,
                                       a->ctime.nanoseconds, a->has_data, a->base_size } });
}

static StagedAttributes attributes_of(const uint64_t n[NUMBERS_MAX]) {
        return (StagedAttributes){ n[0], n[1],           n[2],           n[3],  n[4],
                                   n[5], { n[6], n[7] }, { n[8], n[9] }, n[10], n[11] };
}

void update_set_target(StagingUpdate *update, NodeId id, const char *target) {
        add(update, &(StagedRecord){ RECORD_TARGET, id, .text = target });
}

void update_set_entry(StagingUpdate *update, NodeId directory, const char *name, NodeId child) {
        add(update, &(StagedRecord){ RECORD_ENTRY, directory, 1, { child }, name });
}

void update_forget_entry(StagingUpdate *update, NodeId directory, const char *name) {
        add(update, &(StagedRecord){ RECORD_FORGET_ENTRY, directory, .text = name });
}

void update_set_xattr(StagingUpdate *update, NodeId id, const char *name, const void *value, size_t size) {
        add(update, &(StagedRecord){ value ? RECORD_XATTR : RECORD_REMOVE_XATTR, id, .text = name, value,
                                     value ? size : 0 });
}

void update_add_blocks(StagingUpdate *update, NodeId id, uint64_t first, uint64_t n) {
        add(update, &(StagedRecord){ RECORD_BLOCKS, id, 2, { first, n } });
}

void update_add_whole_node(StagingUpdate *update, const StagedNode *node) {
        update_set_node(update, node->id, &node->attributes);
        if (node->target)
                update_set_target(update, node->id, node->target);
        for (size_t i = 0; i < node->entries.n; i++)
                update_set_entry(update, node->id, node->entries.items[i]->name,
                                 node->entries.items[i]->child);

        for (size_t i = 0; i < node->xattrs.n; i++) {
                const StagedXattr *xattr = node->xattrs.items[i];

                update_set_xattr(update, node->id, xattr->name, xattr->is_removed ? NULL : xattr->value,
                                 xattr->size);
        }

        for (uint64_t first = 0, end; first < node->blocks.n * 64; first = end + 1) {
                for (end = first; staged_has_block(node, end);)
                        end++;
                if (end > first)
                        update_add_blocks(update, node->id, first, end - first);
        }
}

/* Returns the record's size, or 0 if it is malformed. */
static size_t decode(const uint8_t *bytes, size_t size, StagedRecord *ret) {
        if (size < HEAD_SIZE)
                return 0;

        size_t text_size = peek_le16(bytes + 2);
        *ret = (StagedRecord){ bytes[0], peek_le64(bytes + 8), bytes[1],
                               .value_size = peek_le32(bytes + 4) };

        size_t text_start = HEAD_SIZE + 8 * ret->n_numbers;
        if (ret->n_numbers > NUMBERS_MAX || ret->value_size > LIMIT_XATTR_VALUE ||
            text_start + text_size + ret->value_size > size)
                return 0;

        ret->text = (const char *) bytes + text_start;
        ret->value = ret->text + text_size;
        for (size_t i = 0; i < ret->n_numbers; i++)
                ret->numbers[i] = peek_le64(bytes + HEAD_SIZE + 8 * i);
        return strnlen(ret->text, text_size) + 1 == text_size ? text_start + text_size + ret->value_size : 0;
}

static bool is_name(const char *name) {
        return *name && strlen(name) <= LIMIT_NAME && !strchr(name, '/') && strcmp(name, ".") != 0 &&
               strcmp(name, "..") != 0;
}

static bool is_mode(uint64_t mode) {
        return (mode & ~(uint64_t) (S_IFMT | ALLPERMS)) == 0 &&
               (S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode) || S_ISBLK(mode) || S_ISCHR(mode) ||
                S_ISFIFO(mode) || S_ISSOCK(mode));
}

static int check_against_image(Image *image, NodeId id, const StagedAttributes *attributes) {
        ImageInode base;

        int r = image_inode(image, node_id_reference(image, id), &base, NULL);
        if (r < 0)
                return r;
        if (node_id_of(image, base.reference) != id ||
            (image_inode_mode(&base) ^ attributes->mode) & S_IFMT ||
            attributes->base_size > (base.type == INODE_FILE ? base.size : 0))
                return -EBADMSG;
        return 0;
}

static int apply_node(StagedState *state, Image *image, const StagedRecord *record, const StagedNode *old) {
        StagedAttributes attributes = attributes_of(record->numbers);

        if (record->id == NODE_NONE || record->id > INT64_MAX || !is_mode(record->numbers[0]) ||
            (old && (old->attributes.mode ^ attributes.mode) & S_IFMT) ||
            (old && attributes.base_size > old->attributes.base_size) ||
            (attributes.has_data && !S_ISREG(attributes.mode)) ||
            (node_id_is_new(record->id) && attributes.base_size > 0))
                return -EBADMSG;

        int r = image && !old && !node_id_is_new(record->id)
                        ? check_against_image(image, record->id, &attributes)
                        : 0;
        return r < 0 ? r : staged_set_node(state, record->id, &attributes);
}

static int apply_target(StagedNode *node, const char *target) {
        if (!S_ISLNK(node->attributes.mode) || node->target || !*target || strlen(target) > LIMIT_SYMLINK)
                return -EBADMSG;

        node->target = strdup(target);
        return node->target ? 0 : -ENOMEM;
}

/* Blocks past `base_size` were staged before a truncation, and mean nothing now. */
static int apply_blocks(const StagedState *state, StagedNode *node, uint64_t first, uint64_t n) {
        if (!node->attributes.has_data || first > LIMIT_FILE_BLOCKS || n > LIMIT_FILE_BLOCKS - first)
                return -EBADMSG;
        return staged_set_blocks(
                node, first, MIN(first + n, DIV_ROUND_UP(node->attributes.base_size, state->block_size)));
}

static int apply(StagedState *state, Image *image, const StagedRecord *record) {
        StagedNode *node = staged_node(state, record->id);

        if (record->type == RECORD_NODE)
                return apply_node(state, image, record, node);
        if (!node)
                return -EBADMSG;

        switch (record->type) {
        case RECORD_TARGET:
                return apply_target(node, record->text);
        case RECORD_ENTRY:
                return S_ISDIR(node->attributes.mode) && is_name(record->text)
                               ? staged_set_entry(state, node, record->text, record->numbers[0])
                               : -EBADMSG;
        case RECORD_FORGET_ENTRY:
                staged_forget_entry(state, node, record->text);
                return 0;
        case RECORD_XATTR:
        case RECORD_REMOVE_XATTR:
                if (strlen(record->text) > LIMIT_XATTR_NAME)
                        return -EBADMSG;
                return record->type == RECORD_XATTR
                               ? staged_set_xattr(node, record->text, record->value, record->value_size)
                               : staged_set_xattr(node, record->text, NULL, 0);
        case RECORD_BLOCKS:
                return apply_blocks(state, node, record->numbers[0], record->numbers[1]);
        default:
                return -EBADMSG;
        }
}

int records_apply(StagedState *state, Image *image, const uint8_t *bytes, size_t size) {
        StagedRecord record;

        for (size_t n; size > 0; bytes += n, size -= n) {
                n = decode(bytes, size, &record);

                int r = n > 0 ? apply(state, image, &record) : -EBADMSG;
                if (r < 0)
                        return r;
        }
        return 0;
}
