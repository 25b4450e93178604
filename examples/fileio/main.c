/* Writes, reads and removes a file with littlefs. Nothing here knows of tld. */
#include <stdio.h>

#include "ramdisk.h"

/* Makes a call and prints its result. */
#define SHOW(function, ...) printf(#function " = %d\n", (int)function(__VA_ARGS__))

static const struct lfs_config config = {
    .read = ramdisk_read,
    .prog = ramdisk_program,
    .erase = ramdisk_erase,
    .sync = ramdisk_sync,
    .read_size = 16,
    .prog_size = 16,
    .block_size = RAMDISK_BLOCK_BYTES,
    .block_count = RAMDISK_BLOCKS,
    .block_cycles = 100,
    .cache_size = 256,
    .lookahead_size = 16,
};

int main(void)
{
    static const char message[] = "all systems nominal";
    char text[32] = "";
    lfs_t disk;
    lfs_file_t file;

    if (lfs_format(&disk, &config) != LFS_ERR_OK)
        return 1;
    ramdisk_usage = (struct ramdisk_usage){0};

    SHOW(lfs_mount, &disk, &config);
    SHOW(lfs_file_open, &disk, &file, "flight.log", LFS_O_RDWR | LFS_O_CREAT);
    SHOW(lfs_file_write, &disk, &file, message, sizeof message - 1);
    SHOW(lfs_file_seek, &disk, &file, -7, LFS_SEEK_END);
    SHOW(lfs_file_read, &disk, &file, text, sizeof text - 1);
    SHOW(lfs_file_close, &disk, &file);
    SHOW(lfs_remove, &disk, "missing.log");
    SHOW(lfs_unmount, &disk);

    printf("read \"%s\" in %u disk requests, digest %08x\n", text, (unsigned)ramdisk_usage.requests,
           (unsigned)ramdisk_usage.digest);
    return 0;
}
