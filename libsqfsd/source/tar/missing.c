/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* For a build without libarchive. */

#include "source/layers.h"

int source_stream_tar(_unused_ Source *source, _unused_ int fd, const char *name, Error *error) {
        return error_set(error, -EOPNOTSUPP, "%s is not a directory, and this build cannot read tars", name);
}

int source_add_tar(Source *source, _unused_ Node *top, int fd, const char *name, Error *error) {
        return source_stream_tar(source, fd, name, error);
}

int source_list_layers(
        Source *source, const TarInput *inputs, size_t n, _unused_ LayerListing *listings, Error *error) {
        return n > 0 ? source_stream_tar(source, inputs->fd, inputs->name, error) : 0;
}
