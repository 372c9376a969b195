/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <string.h>

#include "base/limits.h"
#include "source/digest-check.h"
#include "source/internal.h"
#include "source/oci/candidates.h"
#include "tree/host-file.h"
#include "tree/path.h"

int oci_image_reserve_layers(OciImage *image, const char *name, size_t n, Error *error) {
        if (n > LIMIT_LAYERS)
                return error_set(error, -E2BIG, "%s has %zu layers, and the limit is %d", name, n,
                                 LIMIT_LAYERS);
        if (array_reserve(&image->layers, n) < 0)
                return error_oom(error);

        image->layers.n = n;
        return 0;
}

/* Returns 0 if the store has no such file. */
static int read_listing(OciStore *store, const char *path, JsonValue *ret, Error *error) {
        _cleanup_error_ Error cause = SQFSD_ERROR_NULL;
        TarInput file;

        int r = oci_store_open_path(store, path, &file, &cause);
        if (r < 0)
                return r == -ENOENT ? 0 : error_move(error, &cause);
        return oci_store_parse(store, &file, ret, error) ?: 1;
}

/* The tags of one image stand side by side. */
static size_t count_images(const OciCandidates *entries) {
        size_t n = 0;

        for (size_t i = 0; i < entries->n; i++)
                n += i == 0 || strcmp(entries->items[i - 1].digest, entries->items[i].digest) != 0;
        return n;
}

/* Docker 25 and later write both listings. The index says more, but may lack the images without a tag. */
static int list_entries(OciStore *store, OciCandidates *candidates, bool *ret_from_index, Error *error) {
        JsonValue listing = {};

        int has_index = read_listing(store, "index.json", &listing, error);
        int r = has_index > 0 ? oci_index_list(store, listing, candidates, error) : has_index;
        if (r >= 0)
                r = read_listing(store, "manifest.json", &listing, error);
        if (r < 0)
                return r;
        if (r == 0 && !has_index)
                return error_set(
                        error, -ENOENT,
                        "%s is no saved container image, as it has neither index.json nor manifest.json; "
                        "to pack its files, leave out the prefix",
                        oci_store_name(store));

        *ret_from_index = has_index && (r == 0 || json_length(listing) <= count_images(candidates));
        if (*ret_from_index)
                return 0;

        candidates->n = 0;
        return docker_manifest_list(store, listing, candidates, error);
}

static int choose_image(OciStore *store,
                        bool from_index,
                        const char *tag,
                        const Platform *wanted,
                        OciCandidates *candidates,
                        Error *error) {
        const char *name = oci_store_name(store);

        /* A digest may name a manifest in a nested index, which shows only once that is read. */
        bool is_nested =
                from_index && tag && digest_text_is_valid(tag) && !candidates_have_tag(candidates, tag);

        int r = is_nested ? 0 : candidates_choose_tag(name, tag, candidates, error);
        if (r >= 0)
                r = from_index ? oci_index_expand(store, wanted, candidates, error)
                               : docker_manifest_expand(store, candidates, error);
        if (r >= 0 && is_nested)
                r = candidates_choose_tag(name, tag, candidates, error);
        return r < 0 ? r : candidates_choose_platform(name, wanted, candidates, error);
}

static int read_diff_ids(OciStore *store, OciImage *image, Error *error) {
        JsonValue config;

        int r = oci_store_parse(store, &image->config, &config, error);
        if (r < 0)
                return r;

        JsonValue ids = json_member(json_member(config, "rootfs"), "diff_ids");
        if (json_length(ids) != image->layers.n)
                return error_set(error, -EBADMSG, "%s has the digests of %zu layers, and the image has %zu",
                                 image->config.name, json_length(ids), image->layers.n);

        for (size_t i = 0; i < image->layers.n; i++) {
                const char *id = image->layers.items[i].diff_id = json_text(json_item(ids, i)) ?: "";

                if (!digest_text_is_valid(id))
                        return error_set(
                                error, -EBADMSG,
                                "%s names a layer '%.200s', which is no digest of SHA-256 or SHA-512",
                                image->config.name, id);
        }
        return 0;
}

int oci_image_open(Source *source,
                   int fd,
                   const char *name,
                   const char *tag,
                   const char *platform,
                   OciImage *image,
                   Error *error) {
        Platform wanted = platform ? platform_from_text(platform) : (Platform){};
        _cleanup_array_ OciCandidates candidates = {};
        bool from_index = false;
        OciStore *store;

        int r = oci_store_new(source, fd, name, &store, error);
        if (r >= 0)
                r = list_entries(store, &candidates, &from_index, error);
        if (r >= 0)
                r = choose_image(store, from_index, tag, &wanted, &candidates, error);
        if (r >= 0)
                r = (from_index ? oci_index_open : docker_manifest_open)(store, candidates.items, image,
                                                                         error);
        return r < 0 ? r : read_diff_ids(store, image, error);
}

typedef struct ConfigFile {
        SourceInput input;
        HostFileContent content;
} ConfigFile;

static void free_config(SourceInput *input) {
        free(CONTAINER_OF(input, ConfigFile, input));
}

static int new_config_inode(const TarInput *config, Source *source, Inode **ret, Error *error) {
        struct stat status;

        if (fstat(config->fd, &status) < 0)
                return host_file_error(-errno, config->name, error);

        Inode *inode = *ret = tree_new_inode(source->tree, S_IFREG | 0644);
        ConfigFile *file = inode ? malloc(sizeof(*file)) : NULL;
        if (!file)
                return error_oom(error);

        /* It changes with every new layer, so it is stored after them all. */
        *file = (ConfigFile){ { free_config }, host_file_content(config->fd, config->name, &status) };
        file->content.provider.rank = UINT32_MAX;

        inode->file.size = config->size;
        inode->file.content = (Content){ &file->content.provider, .offset = config->start };
        return source_adopt(source, &file->input, config->name, error);
}

int oci_image_add_config(const OciImage *image, Source *source, const char *path, Error *error) {
        Tree *tree = source->tree;
        TreeLocation place;
        Inode *inode = NULL;

        int r = tree_locate(tree, tree_root(tree), path, PATH_FOLLOW | PATH_MAKE_PARENTS, &place, error);
        if (r >= 0 && place.node && S_ISDIR(place.node->inode->mode))
                r = error_set(error, -EISDIR, "the image has a directory there");
        if (r >= 0)
                r = new_config_inode(&image->config, source, &inode, error);
        if (r >= 0)
                r = tree_put(tree, &place, inode, error);
        return r < 0 ? error_prefix(error, r, "--oci-config %s", path) : 0;
}
