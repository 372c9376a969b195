/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "exec/operations.h"

typedef struct ExecTask {
        ExecService *service;
        View *view;
        ExecExchange *exchange;
        const ExecRequest *request;
        Place place;
        Error *error;
} ExecTask;

static int append_text(ExecTask *task, const char *text) {
        return buffer_append(&task->exchange->data, text, strlen(text) + 1);
}

static int do_stat(_unused_ ExecTask *task) {
        return 0;
}

static int do_locate(ExecTask *task) {
        return append_text(task, task->place.name);
}

static bool is_writable(const ExecTask *task) {
        return task->service->staged->staging && !node_is_made_up(task->place.node);
}

static int do_access(ExecTask *task) {
        mode_t mode = task->place.status.st_mode;

        if (task->request->mode & W_OK && !is_writable(task))
                return -EROFS;
        return task->request->mode & X_OK && !S_ISDIR(mode) && !(mode & 0111) ? -EACCES : 0;
}

static int do_create(ExecTask *task) {
        const ExecRequest *request = task->request;
        const ViewNewNode new = { request->mode, request->uid, request->gid, request->number,
                                  S_ISLNK(request->mode) ? task->exchange->text : NULL };
        Place *place = &task->place;

        if (place->node != NODE_NONE)
                return -EEXIST;
        if (place->ends_in_slash && !S_ISDIR(new.mode))
                return request->operation == EXEC_OPEN ? -EISDIR : -ENOENT;
        if (node_is_made_up(place->directory))
                return -EROFS;
        return view_create(task->view, place->directory, place->name, &new, &place->node, task->error);
}

static int open_content(ExecTask *task, int flags) {
        bool changes = (flags & O_ACCMODE) != O_RDONLY || flags & O_TRUNC;
        ImageInode file;

        int r = changes ? 0 : view_image_content(task->view, task->place.node, &file, task->error);
        if (r != 0)
                return r < 0 ? r : expander_open(task->service->expander, &file, task->error);
        return is_writable(task) ? view_open_whole(task->view, task->place.node, flags, task->error)
                                 : -EROFS;
}

static int open_regular(ExecTask *task, int flags) {
        ExecExchange *exchange = task->exchange;

        _cleanup_close_ int fd = open_content(task, flags);
        if (fd < 0)
                return fd;

        int r = stand_in_adopt(&task->service->stand_ins, fd, &task->place, &exchange->reply.stand_in);
        if (r >= 0)
                exchange->fd = TAKE_FD(fd);
        return r;
}

static int open_empty(ExecTask *task, int flags) {
        StandIns *stand_ins = &task->service->stand_ins;
        ExecExchange *exchange = task->exchange;
        const Place *place = &task->place;

        exchange->reply.outcome = EXEC_REDIRECTED;
        int r = S_ISDIR(place->status.st_mode) ? lister_open(&exchange->lister, place, !(flags & O_PATH))
                                               : stand_in_empty(stand_ins, place, &(HostInode){});
        return r < 0 ? r : stand_in_empty_path(stand_ins, place->node, &exchange->data);
}

static int do_open(ExecTask *task) {
        int flags = task->request->flags & O_PATH ? task->request->flags & (O_PATH | O_DIRECTORY)
                                                  : task->request->flags;
        mode_t mode = task->place.status.st_mode;

        if ((flags & O_TMPFILE) == O_TMPFILE)
                return is_writable(task) ? -EOPNOTSUPP : -EROFS;
        if (task->place.node == NODE_NONE)
                return flags & O_CREAT ? do_create(task) ?: open_regular(task, flags & ~O_TRUNC) : -ENOENT;
        if (flags & O_CREAT && flags & O_EXCL)
                return -EEXIST;
        if (flags & O_DIRECTORY && !S_ISDIR(mode))
                return -ENOTDIR;
        if (S_ISDIR(mode) && flags & (O_ACCMODE | O_CREAT))
                return -EISDIR;

        if (flags & O_PATH || S_ISDIR(mode) || S_ISFIFO(mode))
                return open_empty(task, flags);
        return S_ISREG(mode)    ? open_regular(task, flags)
               : S_ISLNK(mode)  ? -ELOOP
               : S_ISSOCK(mode) ? -ENXIO
                                : -EACCES;
}

static int do_list(ExecTask *task) {
        return lister_list(&task->exchange->lister, &task->place, &task->exchange->data, task->error);
}

static int do_read_link(ExecTask *task) {
        char target[LIMIT_SYMLINK + 1];

        if (!S_ISLNK(task->place.status.st_mode))
                return -EINVAL;
        return view_read_link(task->view, task->place.node, target, task->error)
                       ?: buffer_append(&task->exchange->data, target, strlen(target));
}

static int do_real_path(ExecTask *task) {
        return placed_path(&task->service->placed, &task->place, &task->exchange->data, task->error);
}

static int do_program(ExecTask *task) {
        StandIns *stand_ins = &task->service->stand_ins;
        Buffer *data = &task->exchange->data;
        _cleanup_array_ Buffer path = {};

        if (!S_ISREG(task->place.status.st_mode))
                return -EACCES;

        task->exchange->reply.outcome = EXEC_REDIRECTED;
        int r = placed_path(&task->service->placed, &task->place, &path, task->error)
                        ?: stand_in_program(stand_ins, &task->place, (char *) path.items, -EBADF, data);
        if (r != -ESTALE)
                return r;

        _cleanup_close_ int fd = open_content(task, O_RDONLY);
        return fd < 0 ? fd : stand_in_program(stand_ins, &task->place, (char *) path.items, fd, data);
}

static int do_file_system(ExecTask *task) {
        const StagedImage *staged = task->service->staged;

        task->place.status.st_size = image_info(staged->image)->layout.end;
        return append_text(task, staged->folder ?: task->service->stand_ins.programs_folder->path);
}

static int do_get_xattr(ExecTask *task) {
        if (node_is_made_up(task->place.node))
                return -ENODATA;
        return view_get_xattr(task->view, task->place.node, task->exchange->text, &task->exchange->data,
                              task->error);
}

static int do_list_xattrs(ExecTask *task) {
        if (node_is_made_up(task->place.node))
                return 0;
        return view_list_xattrs(task->view, task->place.node, &task->exchange->data, task->error);
}

static int do_sync(ExecTask *task) {
        return view_sync(task->view, NULL, task->error);
}

static int do_catalog(ExecTask *task) {
        const Catalog *catalog = &task->service->placed.catalog;

        if (!catalog->table)
                return -ENODATA;

        task->exchange->fd = fcntl(catalog->table->fd, F_DUPFD_CLOEXEC, 3);
        return task->exchange->fd < 0 ? -errno : 0;
}

/* Whether an entry can be made or removed here. */
static int check_entry(NodeId directory, const char *name) {
        return !*name ? -EBUSY : node_is_made_up(directory) ? -EROFS : 0;
}

static int do_link(ExecTask *task) {
        const Place *place = &task->place;
        NodeId id = task->request->number;

        if (id == NODE_NONE || node_is_made_up(id))
                return id == NODE_NONE ? -ENOENT : -EPERM;
        if (place->node != NODE_NONE || place->ends_in_slash)
                return place->node != NODE_NONE ? -EEXIST : -ENOENT;
        return check_entry(place->directory, place->name)
                       ?: view_link(task->view, id, place->directory, place->name, task->error);
}

static int do_remove(ExecTask *task) {
        const Place *place = &task->place;
        bool is_directory = task->request->flags & AT_REMOVEDIR;

        if (!is_directory && S_ISDIR(place->status.st_mode))
                return -EISDIR;
        return check_entry(place->directory, place->name)
                       ?: view_remove(task->view, place->directory, place->name, is_directory, task->error);
}

static int do_rename(ExecTask *task) {
        const char *from_name = task->exchange->text;
        NodeId from = task->request->number;
        const Place *to = &task->place;

        return check_entry(from, from_name)
                       ?: check_entry(to->directory, to->name)
                                  ?: view_rename(task->view, from, from_name, to->directory, to->name,
                                                 task->request->flags, task->error);
}

static int do_truncate(ExecTask *task) {
        return view_truncate(task->view, task->place.node, task->request->number, task->error);
}

static int do_set_attributes(ExecTask *task) {
        const ExecRequest *request = task->request;
        ViewAttributes wanted = VIEW_ATTRIBUTES_KEPT;

        if (request->operation == EXEC_SET_OWNER) {
                wanted.uid = request->uid == UINT32_MAX ? -1 : (int64_t) request->uid;
                wanted.gid = request->gid == UINT32_MAX ? -1 : (int64_t) request->gid;
        } else if (request->operation == EXEC_SET_MODE) {
                if (S_ISLNK(task->place.status.st_mode))
                        return -EOPNOTSUPP;
                wanted.permissions = request->mode & 07777;
        } else {
                if ((uint64_t) request->nanoseconds >= 1000000000 && request->nanoseconds != UTIME_NOW &&
                    request->nanoseconds != UTIME_OMIT)
                        return -EINVAL;
                wanted.mtime =
                        (struct timespec){ .tv_sec = request->seconds, .tv_nsec = request->nanoseconds };
        }
        return view_set_attributes(task->view, task->place.node, &wanted, task->error);
}

static int do_set_xattr(ExecTask *task) {
        const ExecRequest *request = task->request;

        return view_set_xattr(task->view, task->place.node, task->exchange->text,
                              request->operation == EXEC_SET_XATTR ? task->exchange->value : NULL,
                              request->value_size, request->flags, task->error);
}

static const struct {
        int (*run)(ExecTask *task);
        bool takes_missing, changes_node;
} operations[N_EXEC_OPERATIONS] = {
        [EXEC_STAT] = { do_stat },
        [EXEC_LOCATE] = { do_locate, .takes_missing = true },
        [EXEC_ACCESS] = { do_access },
        [EXEC_OPEN] = { do_open, .takes_missing = true },
        [EXEC_LIST] = { do_list },
        [EXEC_READ_LINK] = { do_read_link },
        [EXEC_REAL_PATH] = { do_real_path },
        [EXEC_PROGRAM] = { do_program },
        [EXEC_FILE_SYSTEM] = { do_file_system },
        [EXEC_GET_XATTR] = { do_get_xattr },
        [EXEC_LIST_XATTRS] = { do_list_xattrs },
        [EXEC_SYNC] = { do_sync },
        [EXEC_CATALOG] = { do_catalog },
        [EXEC_CREATE] = { do_create, .takes_missing = true },
        [EXEC_LINK] = { do_link, .takes_missing = true },
        [EXEC_REMOVE] = { do_remove },
        [EXEC_RENAME] = { do_rename, .takes_missing = true },
        [EXEC_TRUNCATE] = { do_truncate, .changes_node = true },
        [EXEC_SET_OWNER] = { do_set_attributes, .changes_node = true },
        [EXEC_SET_MODE] = { do_set_attributes, .changes_node = true },
        [EXEC_SET_TIME] = { do_set_attributes, .changes_node = true },
        [EXEC_SET_XATTR] = { do_set_xattr, .changes_node = true },
        [EXEC_REMOVE_XATTR] = { do_set_xattr, .changes_node = true },
};

static int run_task(ExecTask *task) {
        const ExecRequest *request = task->request;
        ExecExchange *exchange = task->exchange;
        Place *place = &task->place;

        if (request->directory != NODE_NONE)
                place->node = request->directory;
        else if (request->start.number == 0)
                place->node = placed_top(&task->service->placed);
        else if (!stand_in_find(&task->service->stand_ins, request->start, place)) {
                exchange->reply.outcome = EXEC_UNKNOWN;
                return 0;
        }

        bool is_descriptor = !*exchange->path;
        int r = placed_walk(&task->service->placed, place, exchange->path, request->follow, task->error);
        if (r > 0) {
                exchange->reply.outcome = EXEC_LEFT;
                return append_text(task, exchange->path);
        }

        /* A new file that has lost its last name lives on as an ordinary one. */
        if (r == -ENOENT && is_descriptor) {
                exchange->reply.outcome = EXEC_UNKNOWN;
                return 0;
        }
        if (r < 0 || (place->node == NODE_NONE && !operations[request->operation].takes_missing))
                return r < 0 ? r : -ENOENT;
        if (operations[request->operation].changes_node && !is_writable(task))
                return -EROFS;
        return operations[request->operation].run(task);
}

void exec_answer(ExecService *service, ExecExchange *exchange) {
        _cleanup_error_ Error error = SQFSD_ERROR_NULL;
        ExecTask task = { service, service->placed.view, exchange, &exchange->request, .error = &error };
        ExecReply *reply = &exchange->reply;

        *reply = (ExecReply){};
        exchange->data.n = 0;
        exchange->fd = -EBADF;

        int r = run_task(&task);
        if (r < 0) {
                *reply = (ExecReply){ .error = view_errno(r, &error) };
                if (error.code)
                        print_warning("%s: %s", *task.place.name ? task.place.name : "the image",
                                      sqfsd_error_message(&error));
                return;
        }

        reply->node = task.place.node;
        reply->directory = task.place.directory;
        reply->status = statx_of(&task.place.status);
        reply->size = exchange->data.n;
}

void exec_share_copy(void *userdata, const ImageInode *file, int fd) {
        ExecService *service = userdata;
        NodeId id = node_id_of(service->staged->image, file->reference);
        CatalogRecord *record = catalog_file(&service->placed.catalog, id);
        HostInode copy;

        if (!record)
                return;

        const Place place = { id, .directory = record->number };
        bool is_shared = fd > 0 && stand_in_adopt(&service->stand_ins, fd, &place, &copy) >= 0;
        if (is_shared)
                record->copy_inode = copy.number;
        record->copy_fd = is_shared ? fd : 0;
}
