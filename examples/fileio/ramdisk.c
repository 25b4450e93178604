#include "ramdisk.h"

#include <string.h>

struct ramdisk_usage ramdisk_usage;
static uint8_t disk[RAMDISK_BLOCKS][RAMDISK_BLOCK_BYTES];

static void count(lfs_block_t block, lfs_off_t offset, lfs_size_t size)
{
    ramdisk_usage.requests++;
    ramdisk_usage.digest = ((ramdisk_usage.digest * 31 + block) * 31 + offset) * 31 + size;
}

int ramdisk_read(const struct lfs_config *config, lfs_block_t block, lfs_off_t offset, void *bytes,
                 lfs_size_t size)
{
    (void)config;
    count(block, offset, size);
    memcpy(bytes, &disk[block][offset], size);
    return LFS_ERR_OK;
}

int ramdisk_program(const struct lfs_config *config, lfs_block_t block, lfs_off_t offset,
                    const void *bytes, lfs_size_t size)
{
    (void)config;
    count(block, offset, size);
    memcpy(&disk[block][offset], bytes, size);
    return LFS_ERR_OK;
}

int ramdisk_erase(const struct lfs_config *config, lfs_block_t block)
{
    count(block, 0, 0);
    memset(disk[block], 0xFF, config->block_size);
    return LFS_ERR_OK;
}

int ramdisk_sync(const struct lfs_config *config)
{
    (void)config;
    return LFS_ERR_OK;
}
