#pragma once
#include <stddef.h>
#include <stdint.h>
#include "sqfsd-error.h"
#ifdef __cplusplus
extern "C" {
#endif
typedef struct sqfsd_image sqfsd_image;
typedef struct sqfsd_inode sqfsd_inode;
typedef struct sqfsd_directory sqfsd_directory;
typedef struct sqfsd_image_info {
        uint64_t size;
        int64_t mtime;
        uint32_t block_size;
        uint32_t n_inodes;
        uint16_t version_major;
        uint16_t version_minor;
        char compressor[12];
        uint64_t reserved[8];
} sqfsd_image_info;
typedef struct sqfsd_stat {
        uint64_t id;
        uint64_t size;
        int64_t mtime;
        uint32_t mode;
        uint32_t uid;
        uint32_t gid;
        uint32_t n_links;
        uint32_t device_major;
        uint32_t device_minor;
        uint64_t reserved[8];
} sqfsd_stat;
int sqfsd_image_open(int fd, uint64_t offset, uint32_t flags, sqfsd_image **ret, sqfsd_error *error);
sqfsd_image *sqfsd_image_free(sqfsd_image *image);
int sqfsd_image_get_info(const sqfsd_image *image, sqfsd_image_info *ret);
#define SQFSD_LOOKUP_NOFOLLOW UINT32_C(1)
int sqfsd_image_lookup(
        sqfsd_image *image, const char *path, uint32_t flags, sqfsd_inode **ret, sqfsd_error *error);
sqfsd_inode *sqfsd_inode_free(sqfsd_inode *inode);
int sqfsd_inode_stat(const sqfsd_inode *inode, sqfsd_stat *ret);
int64_t
sqfsd_inode_read(const sqfsd_inode *inode, uint64_t offset, void *buffer, size_t size, sqfsd_error *error);
int sqfsd_inode_read_link(const sqfsd_inode *inode, char **ret, sqfsd_error *error);
int sqfsd_inode_list_xattrs(const sqfsd_inode *inode, char **ret, size_t *ret_size, sqfsd_error *error);
int sqfsd_inode_get_xattr(
        const sqfsd_inode *inode, const char *name, void **ret, size_t *ret_size, sqfsd_error *error);
int sqfsd_directory_open(const sqfsd_inode *inode, sqfsd_directory **ret, sqfsd_error *error);
sqfsd_directory *sqfsd_directory_free(sqfsd_directory *directory);
int sqfsd_directory_next(sqfsd_directory *directory,
                         const char **ret_name,
                         sqfsd_inode **ret_inode,
                         sqfsd_error *error);
#ifdef __cplusplus
}
#endif
