/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "base/text-file.h"
#include "job/source.h"

static int read_manifests(const OptionFiles *files, Report *report, TreeEdits *edits, Error *error) {
        if (array_reserve(&edits->manifests, files->n) < 0)
                return error_oom(error);

        for (size_t i = 0; i < files->n; i++) {
                int r = manifest_read(files->items[i].fd, files->items[i].name, report,
                                      &edits->manifests.items[i], error);
                if (r < 0)
                        return r;
                edits->manifests.n++;
        }
        return 0;
}

static int read_pseudo_files(const JobRun *run, PseudoSet *set, Error *error) {
        const Options *options = run->options;

        *set = (PseudoSet){
                .report = run->report,
                .reserved = run->reserved,
                .no_hard_links = options->no_hard_links,
                .no_xattrs = options->no_xattrs,
                .overrides = options->pseudo_overrides,
                .id_offset = MAX(options->id_offset, 0),
        };

        int r = options->pseudo_default ? pseudo_set_default_directory(set, options->pseudo_default, error)
                                        : 0;
        for (size_t i = 0; r >= 0 && i < options->pseudo.n; i++)
                r = pseudo_set_read(set, options->pseudo.items[i].fd, options->pseudo_data.items[i].fd,
                                    options->pseudo.items[i].name, error);
        return r;
}

static int load_labeler(const JobRun *run, Labeler **ret, Error *error) {
        const OptionFiles *companions = &run->options->selinux_companions;

        _cleanup_free_ ContextsFile *files = calloc(1 + companions->n, sizeof(*files));
        if (!files)
                return error_oom(error);

        for (size_t i = 0; i <= companions->n; i++) {
                const OptionFile *file = i == 0 ? run->options->selinux.items : &companions->items[i - 1];
                files[i] = (ContextsFile){ file->fd, file->name };
        }
        return labeler_new(files, 1 + companions->n, run->report, ret, error);
}

static DirectoryAttributes directory_attributes(const struct DirectoryOptions *options) {
        return (DirectoryAttributes){ options->mode, options->uid, options->gid, options->time };
}

static AttributeEdits attribute_edits(const Options *options) {
        const char *newest = options->newest_time ?: "";

        return (AttributeEdits){
                .implicit = directory_attributes(&options->defaults),
                .root = directory_attributes(&options->root),
                .file_mode = options->file_mode,
                .directory_mode = options->directory_mode,
                .id_offset = MAX(options->id_offset, 0),
                .added_xattrs = options->xattrs_add.items,
                .n_added_xattrs = options->xattrs_add.n,
                .newest = { strstr(newest, "implicit"), strstr(newest, "untimed"), strstr(newest, "root"),
                            strstr(newest, "all") },
        };
}

static int read_edits(const JobRun *run, TreeEdits *ret, Error *error) {
        const Options *options = run->options;
        int64_t default_owner = options->all_root ? 0 : -1;

        _cleanup_(tree_edits_done) TreeEdits edits = {
                .prefix = options->prefix,
                .uid = options->uid >= 0 ? options->uid : MAX(options->owner_uid, default_owner),
                .gid = options->gid >= 0 ? options->gid : MAX(options->owner_gid, default_owner),
                .mtime = options->mtime,
                .latest_mtime = options->source_date_epoch,
                .attributes = attribute_edits(options),
                .manifests_yield = options->manifest_yields,
        };

        int r = options_xattr_filter(options, &edits.xattrs, error);
        if (r >= 0 && options->selinux.n > 0)
                r = load_labeler(run, &edits.labeler, error);
        if (r >= 0)
                r = read_manifests(&options->manifest, run->report, &edits, error);
        if (r >= 0)
                r = read_pseudo_files(run, &edits.pseudo, error);
        if (r < 0)
                return r;

        *ret = TAKE_VALUE(edits, TREE_EDITS_NONE);
        return 0;
}

static int read_exclude_file(const OptionFile *option, Report *report, GlobSet **exclude, Error *error) {
        _cleanup_(text_file_done)
                TextFile file = { .fd = option->fd, .name = option->name, .report = report };
        char *pattern;
        int r;

        while ((r = text_file_next_entry(&file, &pattern, error)) > 0) {
                r = glob_set_add_exclude(exclude, pattern, error);
                if (r < 0)
                        return error_prefix(error, r, "%s:%u", file.name, file.line);
        }
        return r;
}

static int read_excludes(const JobRun *run, GlobSet **exclude, Error *error) {
        const Options *options = run->options;
        int r = 0;

        for (size_t i = 0; r >= 0 && i < options->exclude.n; i++)
                r = glob_set_add_exclude(exclude, options->exclude.items[i], error);
        for (size_t i = 0; r >= 0 && i < options->exclude_shell.n; i++)
                r = glob_set_add_shell(exclude, options->exclude_shell.items[i], error);
        for (size_t i = 0; r >= 0 && i < options->exclude_regex.n; i++)
                r = glob_set_add_regex(exclude, options->exclude_regex.items[i], error);
        for (size_t i = 0; r >= 0 && i < options->exclude_from.n; i++)
                r = read_exclude_file(&options->exclude_from.items[i], run->report, exclude, error);
        return r;
}

static int read_excluded_inodes(const OptionStrings *texts, Hashmap *inodes, Error *error) {
        for (size_t i = 0; i < texts->n; i++) {
                char *end;
                uint64_t device = strtoull(texts->items[i], &end, 10);
                uint64_t number = *end == ':' ? strtoull(end + 1, &end, 10) : 0;

                if (*end || !strchr(texts->items[i], ':'))
                        return error_set(error, -EINVAL, "'%s' is not DEVICE:INODE", texts->items[i]);
                if (inode_set_add(inodes, device, number) < 0)
                        return error_oom(error);
        }
        return 0;
}

static int read_actions(const JobRun *run, Tree *tree, SourceSettings *settings, Error *error) {
        const Options *options = run->options;
        const ActionSettings actions = {
                .texts = options->action.items,
                .n_texts = options->action.n,
                .socket_fd = options->action_socket.n > 0 ? options->action_socket.items->fd : -EBADF,
                .block_size = settings->block_size,
                .no_xattrs = options->no_xattrs,
        };

        return actions.n_texts > 0 ? action_run_new(&actions, tree, run->report, &settings->actions, error)
                                   : 0;
}

static ListFile list_file(const OptionFiles *files) {
        return files->n > 0 ? (ListFile){ files->items->fd, files->items->name } : (ListFile){};
}

static void add_own_file(SourceSettings *settings, int fd, mode_t type) {
        struct stat status;

        if (fstat(fd, &status) == 0 && (status.st_mode & S_IFMT) == type)
                settings->own_files[settings->n_own_files++] =
                        (struct FileIdentity){ status.st_dev, status.st_ino };
}

/* Keeps the cache out of the image. Its top folder is left out only if it holds nothing else, since the user
 * may have named one with files that belong in the image. */
static void add_cache(SourceSettings *settings, const JobRun *run) {
        _cleanup_close_ int fd = cache_folder_open(run->cache_fd, run->cache_name, false, NULL);

        if (fd >= 0)
                add_own_file(settings, fd, S_IFDIR);
        if (cache_top_is_dedicated(run->cache_fd))
                add_own_file(settings, run->cache_fd, S_IFDIR);
}

bool job_sorts_by_similarity(const Options *options, const CodecSettings *codec) {
        return codec->preset == PRESET_SMALL && !options->no_fragments;
}

/* A front end's caller has no prefix to give, and expects its original's messages. */
static int plain_input_of(const JobRun *run) {
        struct stat status;

        if (run->request->kind != JOB_PACK || run->options->container || run->options->compat_layout ||
            fstat(run->request->input_fd, &status) < 0)
                return PLAIN_UNKNOWN;
        return S_ISDIR(status.st_mode) ? PLAIN_DIRECTORY : PLAIN_TAR;
}

int job_source_new(const JobRun *run,
                   const Output *output,
                   const CodecSettings *codec,
                   Tree *tree,
                   Source **ret,
                   Error *error) {
        const Options *options = run->options;
        struct stat key;

        _cleanup_(source_settings_done) SourceSettings settings = {
                .by_similarity = job_sorts_by_similarity(options, codec),
                .plain_input = plain_input_of(run),
                .reverse_ties = options->compat_layout,
                .one_file_system = options->one_file_system,
                .omit_mounted_files = strstr(options->omit_mounts ?: "", "files"),
                .omit_mounted_directories = strstr(options->omit_mounts ?: "", "directories"),
                .depth_limit = options->max_depth == OPTION_UNSET ? 0 : options->max_depth + 1,
                .no_hard_links = options->no_hard_links,
                .compat_tar = options->compat_tar,
                .skip_root = options->skip_tar_root,
                .quiet_excludes = options->exclude.n + options->exclude_from.n == 0,
                .files_from = list_file(&options->files_from),
                .file_map = list_file(&options->file_map),
                .tar_root = options->tar_root,
                .retarget_symlinks = options->retarget_symlinks,
                .host_links = list_file(&options->pseudo_links),
                .reserved = options->append_renames ? run->reserved : NULL,
                .read_holes = options->read_holes,
                .ignore_zeros = options->ignore_zeros,
                .refuse_empty = options->refuse_empty,
                .n_threads = work_queue_width(run->queue),
                .block_size = codec->block_size,
                .members = options->members.items,
                .n_members = options->members.n,
                .output = output,
        };

        /* As with sqfstar, until a member describes it. */
        if (options->compat_tar && tree_root(tree)->inode->implicit)
                tree_root(tree)->inode->mode = S_IFDIR | ACCESSPERMS;

        if (options->sign_key.n > 0 && fstat(options->sign_key.items->fd, &key) == 0)
                settings.signing_key = (struct FileIdentity){ key.st_dev, key.st_ino };

        add_own_file(&settings, run->request->output_fd, S_IFREG);
        if (run->cache_fd >= 0)
                add_cache(&settings, run);

        int r = read_excludes(run, &settings.exclude, error);
        if (r >= 0)
                r = read_excluded_inodes(&options->exclude_inode, &settings.excluded_inodes, error);
        if (r >= 0 && options->sort.n > 0)
                r = sort_list_read(options->sort.items->fd, options->sort.items->name, run->report,
                                   &settings.sort, error);
        if (r >= 0)
                r = read_edits(run, &settings.edits, error);
        if (r >= 0)
                r = read_actions(run, tree, &settings, error);
        return r < 0 ? r : source_new(tree, &settings, run->report, ret, error);
}
