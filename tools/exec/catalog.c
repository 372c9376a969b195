/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "exec/catalog.h"

void catalog_init(Catalog *catalog) {
        _cleanup_close_ int fd = memfd_create("sqfsd-catalog", MFD_CLOEXEC | MFD_ALLOW_SEALING);
        struct rlimit limit;
        struct stat status;

        /* The limit holds for a file in memory too, and SIGXFSZ would end the process. */
        if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < CATALOG_SIZE)
                return;
        if (fd < 0 || ftruncate(fd, CATALOG_SIZE) < 0 || fstat(fd, &status) < 0)
                return;

        CatalogTable *table = mmap(NULL, CATALOG_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        if (table == MAP_FAILED)
                return;

        (void) fcntl(fd, F_ADD_SEALS, F_SEAL_FUTURE_WRITE | F_SEAL_SHRINK | F_SEAL_GROW);
        (void) !getrandom(&table->seed, sizeof(table->seed), GRND_NONBLOCK);
        table->inode = HOST_INODE(&status);
        table->fd = TAKE_FD(fd);
        table->pid = getpid();
        *catalog = (Catalog){ table, PTHREAD_MUTEX_INITIALIZER, sizeof(*table) };
}

void catalog_done(Catalog *catalog) {
        if (!catalog->table)
                return;

        safe_close(catalog->table->fd);
        (void) munmap(TAKE_PTR(catalog->table), CATALOG_SIZE);
        hashmap_done(&catalog->files);
}

bool catalog_has_room(const Catalog *catalog) {
        return catalog->table && catalog->size < CATALOG_SIZE;
}

bool catalog_add(Catalog *catalog,
                 CatalogKey key,
                 uint64_t node,
                 const struct stat *status,
                 const void *data,
                 size_t data_size) {
        if (!catalog_has_room(catalog))
                return false;

        LOCK_SCOPE(&catalog->mutex);
        if (catalog_find(catalog->table, key))
                return true;

        /* Once one record has not fitted, no more are tried. */
        size_t offset = catalog->size;
        uint64_t size = ROUND_UP(sizeof(CatalogRecord) + key.name_size + (uint64_t) data_size, 8);
        catalog->size = MIN(offset + size, CATALOG_SIZE);
        if (offset + size > CATALOG_SIZE)
                return false;

        _Atomic uint32_t *slot = &catalog->table->slots[catalog_slot(catalog->table, key)];
        CatalogRecord *record = (void *) ((char *) catalog->table + offset);
        const struct statx converted = statx_of(status);

        *record =
                (CatalogRecord){ *slot, key.kind, key.name_size, key.number, node, .data_size = data_size };
        memcpy(record->status, &converted, sizeof(record->status));
        memcpy(record->bytes, key.name, key.name_size);
        if (data)
                memcpy(record->bytes + key.name_size, data, data_size);
        *slot = offset;

        if (S_ISREG(status->st_mode) && status->st_nlink == 1 && !hashmap_get(&catalog->files, node))
                (void) !hashmap_add(&catalog->files, node, PTR_TO_VALUE(record));
        return true;
}

CatalogRecord *catalog_file(Catalog *catalog, uint64_t node) {
        if (!catalog->table)
                return NULL;

        LOCK_SCOPE(&catalog->mutex);
        return VALUE_TO_PTR(hashmap_get(&catalog->files, node));
}

static struct statx_timestamp timestamp_of(struct timespec time) {
        return (struct statx_timestamp){ .tv_sec = time.tv_sec, .tv_nsec = time.tv_nsec };
}

struct statx statx_of(const struct stat *status) {
        return (struct statx){
                .stx_mask = STATX_BASIC_STATS,
                .stx_blksize = status->st_blksize,
                .stx_nlink = status->st_nlink,
                .stx_uid = status->st_uid,
                .stx_gid = status->st_gid,
                .stx_mode = status->st_mode,
                .stx_ino = status->st_ino,
                .stx_size = status->st_size,
                .stx_blocks = status->st_blocks,
                .stx_atime = timestamp_of(status->st_atim),
                .stx_ctime = timestamp_of(status->st_ctim),
                .stx_mtime = timestamp_of(status->st_mtim),
                .stx_rdev_major = major(status->st_rdev),
                .stx_rdev_minor = minor(status->st_rdev),
                .stx_dev_major = major(status->st_dev),
                .stx_dev_minor = minor(status->st_dev),
        };
}
