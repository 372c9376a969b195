/* SPDX-License-Identifier: LGPL-2.1-or-later */

/* A uImage or FIT does not say how large the file may become, but the kernel has to know its flash, so its
 * device tree does. The tree is appended to the kernel, linked into it, or an image of its own in a FIT.
 * In each case it is found by its magic, and checked in full before it is read.
 *
 * A wrong limit would refuse a good file, so any doubt means no limit: trees that differ, a partition that
 * does not begin with this header, a root file system with a partition elsewhere, or too much to search. */

#include "wrapper/device-tree.h"

#if HAVE_LIBFDT
#include <libfdt.h>

#include "wrapper/kernel.h"

#define SEARCH_BYTES_MAX MIB(64) /* read and expanded, for one file */
#define TREES_MAX 256
#define TREE_SIZE_MAX MIB(1)
#define DEPTH_MAX 32
#define FIRMWARE_NODES_MAX 8

static bool has_string(const void *tree, int node, const char *property, const char *value) {
        return fdt_stringlist_search(tree, node, property, value) >= 0;
}

static bool name_starts_with(const void *tree, int node, const char *prefix) {
        return strncmp(fdt_get_name(tree, node, NULL) ?: "", prefix, strlen(prefix)) == 0;
}

static bool is_disabled(const void *tree, int node) {
        return fdt_getprop(tree, node, "status", NULL) && !has_string(tree, node, "status", "okay") &&
               !has_string(tree, node, "status", "ok");
}

static uint64_t join_cells(const uint8_t *cells, int n) {
        return n == 1 ? peek_be32(cells) : (uint64_t) peek_be32(cells) << 32 | peek_be32(cells + 4);
}

/* A node whose children may be partitions. Older trees list them right in the flash chip's node. */
typedef struct PartitionParent {
        int node, address_cells, size_cells;
        bool is_table;
} PartitionParent;

/* Empty if the partition has no size, or 0 for "the rest of the chip". */
static Span partition_span(const void *tree, const PartitionParent *parent, int node) {
        int n_address = parent->address_cells, n_size = parent->size_cells, length;
        const uint8_t *reg = fdt_getprop(tree, node, "reg", &length);

        if (!reg || n_address < 1 || n_address > 2 || n_size < 1 || n_size > 2 ||
            length != 4 * (n_address + n_size))
                return (Span){};

        uint64_t start = join_cells(reg, n_address), size = join_cells(reg + 4 * n_address, n_size);
        return (start | size) >> 48 ? (Span){} : (Span){ start, start + size };
}

static bool root_lies_elsewhere(const void *tree, const PartitionParent *parent, Span firmware) {
        int node;

        fdt_for_each_subnode(
                node, tree,
                parent->node) if (has_string(tree, node, "label", "rootfs") &&
                                  !span_contains(firmware, partition_span(tree, parent, node))) return true;
        return false;
}

/* "compatible" names the parser that splits the partition. Most others expect a vendor's header first. */
static bool begins_as_expected(const FirmwarePartition *partition, const void *tree, int node) {
        const char *parser = fdt_stringlist_get(tree, node, "compatible", 0, NULL);

        if (partition->parser)
                return !parser || strcmp(parser, partition->parser) == 0;
        return !parser || strcmp(parser, "fixed-partitions") == 0 || strcmp(parser, "denx,fit") == 0 ||
               (strstr(parser, ",uimage") && strcmp(parser, "edimax,uimage") != 0);
}

static void
add_partition(FirmwarePartition *partition, const void *tree, const PartitionParent *parent, int node) {
        Span span = partition_span(tree, parent, node);
        int length;
        const uint8_t *cell = fdt_getprop(tree, node, "openwrt,offset", &length);
        uint32_t header_offset = cell && length == 4 ? peek_be32(cell) : 0;

        if (span_size(span) == 0 || !begins_as_expected(partition, tree, node) ||
            root_lies_elsewhere(tree, parent, span) ||
            (partition->size > 0 &&
             (partition->size != span_size(span) || partition->header_offset != header_offset)))
                partition->uncertain = true;

        partition->size = span_size(span);
        partition->header_offset = header_offset;
}

/* A tree without any partitions, such as the empty one in every recent kernel, has no say. */
static void add_tree(FirmwarePartition *partition, const void *tree) {
        PartitionParent parents[DEPTH_MAX];
        unsigned n_firmware = 0;
        bool has_partitions = false;
        int depth = 0, skip_below = DEPTH_MAX - 1;

        for (int node = 0; node >= 0 && depth >= 0; node = fdt_next_node(tree, node, &depth)) {
                if (depth > skip_below)
                        continue;
                skip_below = is_disabled(tree, node) ? depth : DEPTH_MAX - 1;
                if (is_disabled(tree, node))
                        continue;

                parents[depth] = (PartitionParent){
                        node,
                        fdt_address_cells(tree, node),
                        fdt_size_cells(tree, node),
                        name_starts_with(tree, node, "partitions") ||
                                has_string(tree, node, "compatible", "fixed-partitions"),
                };

                if (depth == 0 ||
                    !(parents[depth - 1].is_table || name_starts_with(tree, node, "partition@")))
                        continue;
                has_partitions = true;

                /* Without a label, a partition goes by its node's name. */
                if (fdt_getprop(tree, node, "label", NULL) ? !has_string(tree, node, "label", "firmware")
                                                           : !name_starts_with(tree, node, "firmware@"))
                        continue;
                if (++n_firmware <= FIRMWARE_NODES_MAX)
                        add_partition(partition, tree, &parents[depth - 1], node);
        }

        if ((has_partitions && n_firmware == 0) || n_firmware > FIRMWARE_NODES_MAX)
                partition->uncertain = true;
}

/* Returns how many sound trees there were. */
static int add_trees(FirmwarePartition *partition, const uint8_t *bytes, size_t size, Error *error) {
        const uint8_t *end = bytes + size;
        int n = 0;

        for (; !partition->uncertain && (bytes = memmem(bytes, end - bytes, "\xd0\x0d\xfe\xed", 4));
             bytes += 4) {
                size_t left = end - bytes;
                if (left < sizeof(struct fdt_header))
                        break;

                /* Versions before 17 are long gone, and libfdt checks them less well. */
                size_t tree_size = peek_be32(bytes + offsetof(struct fdt_header, totalsize));
                if (tree_size < sizeof(struct fdt_header) || tree_size > MIN(left, TREE_SIZE_MAX) ||
                    peek_be32(bytes + offsetof(struct fdt_header, version)) != 17)
                        continue;
                partition->uncertain = ++partition->n_trees > TREES_MAX;

                /* libfdt wants it aligned. */
                _cleanup_free_ void *tree = malloc(tree_size);
                if (!tree)
                        return error_oom(error);
                memcpy(tree, bytes, tree_size);
                if (device_tree_is_sound(tree, tree_size)) {
                        add_tree(partition, tree);
                        n++;
                }
        }
        return n;
}

/* libfdt 1.6 lets a property's length wrap around, and then walks in a circle. */
static bool tags_advance(const void *tree) {
        for (int offset = 0, next;; offset = next) {
                uint32_t tag = fdt_next_tag(tree, offset, &next);

                if (next <= offset ||
                    (tag == FDT_PROP && (size_t) (next - offset) < sizeof(struct fdt_property)))
                        return false;
                if (tag == FDT_PROP && peek_be32((const uint8_t *) tree + fdt_off_dt_struct(tree) + offset +
                                                 4) > (uint32_t) (next - offset))
                        return false;
                if (tag == FDT_END)
                        return true;
        }
}

bool device_tree_is_sound(const void *tree, size_t size) {
        /* libfdt 1.6 takes the alignment of the structure block, and a root node at its start, on trust. */
        return fdt_version(tree) == 17 && fdt_off_dt_struct(tree) % 4 == 0 &&
               fdt_off_mem_rsvmap(tree) % 8 == 0 && fdt_check_header(tree) == 0 &&
               fdt_totalsize(tree) <= size && tags_advance(tree) && fdt_check_full(tree, size) == 0 &&
               fdt_get_name(tree, 0, NULL);
}

int firmware_partition_search(FirmwarePartition *partition,
                              const WrapperFile *file,
                              Span span,
                              Error *error) {
        _cleanup_array_ Buffer expanded = {};
        size_t size = span_size(span);

        partition->n_bytes += span_size(span);
        partition->uncertain |= partition->n_bytes >= SEARCH_BYTES_MAX;
        if (partition->uncertain || size == 0)
                return 0;

        _cleanup_free_ uint8_t *packed = malloc(size);
        if (!packed)
                return error_oom(error);

        int r = file_read(file, span.start, packed, size, error);
        if (r >= 0)
                r = add_trees(partition, packed, size, error);
        if (r != 0)
                return MIN(r, 0);

        r = kernel_expand(packed, size, SEARCH_BYTES_MAX - partition->n_bytes, &expanded, error);
        partition->n_bytes += expanded.n;
        partition->uncertain |= partition->n_bytes >= SEARCH_BYTES_MAX;
        if (r >= 0 && expanded.n > 0)
                r = add_trees(partition, expanded.items, expanded.n, error);
        return MIN(r, 0);
}
#else
int firmware_partition_search(_unused_ FirmwarePartition *partition,
                              _unused_ const WrapperFile *file,
                              _unused_ Span span,
                              _unused_ Error *error) {
        return 0;
}
#endif
