# SPDX-License-Identifier: LGPL-2.1-or-later
engine_sources += files(
        'digest-check.c',
        'directory/content.c',
        'directory/entry.c',
        'directory/file-list.c',
        'directory/host-links.c',
        'directory/host-path.c',
        'directory/list.c',
        'directory/scan.c',
        'directory/xattrs.c',
        'empty-check.c',
        'image/content.c',
        'image/tree.c',
        'layer-order.c',
        'oci/candidates.c',
        'oci/docker.c',
        'oci/image.c',
        'oci/index.c',
        'oci/names.c',
        'oci/notice.c',
        'oci/store.c',
        'rename.c',
        'similarity-sort.c',
        'single-file.c',
        'sort-list.c',
        'source.c',
        'spool.c',
)

if config.get('HAVE_LIBARCHIVE') == 1
        engine_sources += files('tar/add.c', 'tar/entry.c', 'tar/layers.c', 'tar/read.c', 'tar/stream.c', 'tar/xattrs.c')
else
        engine_sources += files('tar/missing.c')
endif

if config.get('HAVE_GZIP') == 1
        engine_sources += files('tar/gunzip.c')
endif
