/* A flash chip in RAM, as littlefs wants one. */
#ifndef RAMDISK_H
#define RAMDISK_H

#include <lfs.h>

enum { RAMDISK_BLOCK_BYTES = 512, RAMDISK_BLOCKS = 16 };

/* What the disk was asked to do. The digest covers each request's block, offset and size, in order. */
extern struct ramdisk_usage {
    uint32_t requests, digest;
} ramdisk_usage;

int ramdisk_read(const struct lfs_config *config, lfs_block_t block, lfs_off_t offset, void *bytes,
                 lfs_size_t size);
int ramdisk_program(const struct lfs_config *config, lfs_block_t block, lfs_off_t offset,
                    const void *bytes, lfs_size_t size);
int ramdisk_erase(const struct lfs_config *config, lfs_block_t block);
int ramdisk_sync(const struct lfs_config *config);

#endif
