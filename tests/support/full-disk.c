// Preloaded into the shim and the runtime. While the file FULL_DISK_FLAG exists, the disk under FULL_DISK_FOLDER is full.
// A small file system would do the same, but mounting one takes rights that a test may not have.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

static int is_full(void) { return access(getenv("FULL_DISK_FLAG"), F_OK) == 0; }

static int is_on_disk(const char *path) {
  const char *folder = getenv("FULL_DISK_FOLDER");
  return strncmp(path, folder, strlen(folder)) == 0;
}

static int refuses_file(int fd) {
  char link[32], path[4096] = "";
  if (!is_full()) return 0;
  snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
  return readlink(link, path, sizeof path - 1) > 0 && is_on_disk(path);
}

#define UNLESS(refused, name, ...)            \
  static __typeof__(name) *real;              \
  if (!real) real = dlsym(RTLD_NEXT, #name);  \
  if (refused) return errno = ENOSPC, -1;     \
  return real(__VA_ARGS__)

ssize_t write(int fd, const void *bytes, size_t size) { UNLESS(refuses_file(fd), write, fd, bytes, size); }

ssize_t writev(int fd, const struct iovec *parts, int count) { UNLESS(refuses_file(fd), writev, fd, parts, count); }

int mkdir(const char *path, mode_t mode) {
  UNLESS(is_on_disk(path) && is_full() && access(path, F_OK) != 0, mkdir, path, mode);
}
