/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <stdio.h>
#include <string.h>

#include "base/limits.h"
#include "base/text-file.h"
#include "source/directory/file-list.h"

/* Its paths are normalised and cut up in place. */
typedef struct ListRecord {
        char *host_path, *image_path;
        bool recursive, with_parents, unique;
} ListRecord;

static uint64_t child_key(const void *parent, const char *name) {
        return hash_bytes(name, strlen(name), PTR_TO_VALUE(parent));
}

static ListedEntry *find_entry(const FileList *list, const ListedEntry *directory, const char *name) {
        uint64_t key = child_key(directory, name);
        ListedEntry *entry;

        for (size_t cursor = 0; (entry = VALUE_TO_PTR(hashmap_next(&list->entries, key, &cursor)));)
                if (entry->parent == directory && strcmp(entry->name, name) == 0)
                        break;
        return entry;
}

const ListedEntry *file_list_find(const FileList *list, const ListedEntry *directory, const char *name) {
        return directory && directory->first_child ? find_entry(list, directory, name) : NULL;
}

/* Finds or makes an entry. NULL when memory runs out. */
static ListedEntry *enter_image(FileList *list, ListedEntry *directory, const char *name) {
        ListedEntry *entry = find_entry(list, directory, name);
        if (entry)
                return entry;

        size_t size = strlen(name) + 1;
        entry = arena_alloc(&list->arena, sizeof(*entry) + size);
        if (!entry || hashmap_add(&list->entries, child_key(directory, name), PTR_TO_VALUE(entry)) < 0)
                return NULL;

        if (array_append(&list->order, entry) < 0)
                return NULL;

        entry->parent = directory;
        entry->next_sibling = TAKE_VALUE(directory->first_child, entry);
        memcpy(entry->name, name, size);
        return entry;
}

/* The same for a directory of the host. Entries of one directory share it, so a cursor need not move. */
static HostPath *enter_host(FileList *list, const HostPath *parent, const char *name) {
        Arena *arena = tree_arena(list->source->tree);
        uint64_t key = child_key(parent, name);
        HostPath *step;

        for (size_t cursor = 0; (step = VALUE_TO_PTR(hashmap_next(&list->host_directories, key, &cursor)));)
                if (step->parent == parent && strcmp(step->name, name) == 0)
                        return step;

        step = arena_alloc(arena, sizeof(*step));
        if (!step)
                return NULL;

        *step = (HostPath){ parent, arena_copy(arena, name, strlen(name)), .depth = parent->depth + 1,
                            .traverse_only = true };
        return step->name && hashmap_add(&list->host_directories, key, PTR_TO_VALUE(step)) >= 0 ? step
                                                                                                : NULL;
}

static int check_path(char *path, Error *error) {
        size_t depth = 0;

        if (!path_normalize(path))
                return error_set(error, -EINVAL, "a listed path must not have '..'");

        for (const char *name = path; *name; name += strspn(name, "/")) {
                size_t length = strcspn(name, "/");

                int r = tree_check_name(length, error) ?: tree_check_depth(++depth, error);
                if (r < 0)
                        return r;
                name += length;
        }
        return 0;
}

static int
set_origin(FileList *list, ListedEntry *entry, const HostPath *directory, const char *name, Error *error) {
        if (entry->host_directory) {
                if (entry->host_directory == directory && strcmp(entry->host_name ?: entry->name, name) == 0)
                        return 0;

                _cleanup_free_ char *path = host_path_format(directory, *name ? name : NULL);
                return error_set(error, -EEXIST, "%s is listed for a place in the image that another has",
                                 path ?: name);
        }

        entry->host_directory = directory;
        if (strcmp(name, entry->name) == 0)
                return 0;

        entry->host_name = arena_copy(tree_arena(list->source->tree), name, strlen(name));
        return entry->host_name ? 0 : error_oom(error);
}

/* The root has no directory to be looked up in, so it is opened itself. */
static int set_root(FileList *list, const HostPath *directory, const char *name, Error *error) {
        if (*name) {
                HostPath *last = enter_host(list, directory, name);
                if (!last)
                        return error_oom(error);

                last->traverse_only = false;
                directory = last;
        }
        return set_origin(list, list->root, directory, "", error);
}

static bool is_in_root(const void *userdata, const char *name) {
        const FileList *list = userdata;

        return find_entry(list, list->root, name);
}

static int add_record(FileList *list, ListRecord record, Error *error) {
        const HostPath *directory = list->top;
        ListedEntry *entry = list->root;
        char name[UNIQUE_NAME_MAX];

        int r = check_path(record.host_path, error) ?: check_path(record.image_path, error);
        if (r < 0)
                return r;

        /* A name that is excluded stays free. */
        if (record.unique) {
                r = source_choose_name(list->source, record.image_path, is_in_root, list, name, error);
                if (r < 0 || glob_set_matches(list->source->settings.exclude, name))
                        return r;
                record.image_path = name;
        }

        while (directory && strchr(record.host_path, '/'))
                directory = enter_host(list, directory, strsep(&record.host_path, "/"));
        while (entry && record.image_path && *record.image_path)
                entry = enter_image(list, entry, strsep(&record.image_path, "/"));
        if (!directory || !entry)
                return error_oom(error);

        entry->has_record = true;
        entry->recursive = entry->recursive || record.recursive;
        if (entry == list->root)
                return set_root(list, directory, record.host_path, error);

        r = set_origin(list, entry, directory, *record.host_path ? record.host_path : ".", error);
        for (; r >= 0 && record.with_parents && entry->parent != list->root && directory->parent;
             directory = directory->parent) {
                entry = entry->parent;
                r = set_origin(list, entry, directory->parent, directory->name, error);
        }
        return r;
}

static int read_lines(FileList *list, const ListFile *input, Error *error) {
        _cleanup_(text_file_done)
                TextFile file = { .fd = input->fd, .name = input->name, .report = list->source->report };
        char *line;
        int r;

        list->root->host_directory = list->top;
        while ((r = text_file_next(&file, &line, error)) > 0) {
                if (!*line)
                        continue;

                _cleanup_free_ char *copy = strdup(line);
                r = copy ? add_record(list, (ListRecord){ line, copy, strchr(line, 0)[-1] == '/', true },
                                      error)
                         : error_oom(error);
                if (r < 0)
                        return error_prefix(error, r, "%s:%u", file.name, file.line);
        }
        return r;
}

/* Takes the whole records off the buffer's start. */
static int take_records(FileList *list, Buffer *buffer, Error *error) {
        char *start = (char *) buffer->items, *end = start + buffer->n;

        for (;;) {
                char *fields[4] = { start };

                for (size_t i = 1; i < ELEMENTSOF(fields); i++) {
                        char *nul = memchr(fields[i - 1], 0, end - fields[i - 1]);
                        if (!nul) {
                                memmove(buffer->items, start, buffer->n = end - start);
                                return 0;
                        }
                        fields[i] = nul + 1;
                }
                if (start[strspn(start, "rpu")] || (strchr(start, 'u') && strchr(fields[2], '/')))
                        return error_set(error, -EINVAL, "the letters '%s' do not suit %s", start,
                                         fields[2]);

                int r = add_record(list,
                                   (ListRecord){ fields[1], fields[2], strchr(start, 'r'),
                                                 strchr(start, 'p'), strchr(start, 'u') },
                                   error);
                if (r < 0)
                        return r;
                start = fields[3];
        }
}

static int read_records(FileList *list, const ListFile *input, Error *error) {
        _cleanup_array_ Buffer buffer = {};

        for (off_t offset = 0; buffer.n <= TEXT_LINE_MAX;) {
                if (array_reserve(&buffer, KIB(64)) < 0)
                        return error_oom(error);

                ssize_t n = pread(input->fd, buffer.items + buffer.n, KIB(64), offset);
                if (n < 0)
                        return error_set_errno(error, -errno, "cannot read %s", input->name);
                if (n == 0)
                        break;

                offset += n;
                buffer.n += n;
                int r = report_check_canceled(list->source->report, error)
                                ?: take_records(list, &buffer, error);
                if (r < 0)
                        return r;
        }
        return buffer.n > 0 ? error_set(error, -EINVAL, "%s has a record without an end", input->name) : 0;
}

static int add_member(FileList *list, const char *member, Error *error) {
        _cleanup_free_ char *path = strdup(member);
        if (!path)
                return error_oom(error);
        if (check_path(path, NULL) < 0 || *path == 0)
                return error_set(error, -EINVAL, "'%s' is not a path below %s", member, list->top->name);

        return add_record(list, (ListRecord){ path, basename(path), .recursive = true, .unique = true },
                          error);
}

int file_list_read(FileList *list, Error *error) {
        const SourceSettings *settings = &list->source->settings;

        if (!settings->files_from.name && !settings->file_map.name && settings->n_members == 0)
                return 0;

        list->root = arena_alloc(&list->arena, sizeof(*list->root) + 1);
        if (!list->root)
                return error_oom(error);

        int r = settings->files_from.name ? read_lines(list, &settings->files_from, error) : 0;
        if (r >= 0 && settings->file_map.name)
                r = read_records(list, &settings->file_map, error);
        for (size_t i = 0; r >= 0 && i < settings->n_members; i++)
                r = add_member(list, settings->members[i], error);
        return r;
}

void file_list_prune(FileList *list, Node *top) {
        if (!list->root)
                return;

        /* All below a recursive entry is there in its own right, and so keeps no node here. */
        list->root->node = top;
        for (size_t i = 0; i < list->order.n; i++) {
                ListedEntry *entry = list->order.items[i];

                if (entry->first_child && entry->parent->node && !entry->parent->recursive)
                        entry->node = tree_child(list->source->tree, entry->parent->node, entry->name);
        }

        for (size_t i = list->order.n; i-- > 0;) {
                const ListedEntry *entry = list->order.items[i];

                if (entry->node && !entry->has_record && node_is_empty(entry->node))
                        node_remove(entry->node);
        }
}

void file_list_done(FileList *list) {
        array_done(&list->order);
        hashmap_done(&list->entries);
        hashmap_done(&list->host_directories);
        arena_done(&list->arena);
}
