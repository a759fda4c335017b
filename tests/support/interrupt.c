// Preloaded into a program, this numbers its changes to files, and signals it in the middle of one.
// A timer could not aim at a commit, nor be sure of landing inside the run.
//
//   INTERRUPT_LOG     a file that gets a line for each change: its kind and its file
//   INTERRUPT_AT      the number of the change, from 0
//   INTERRUPT_SIGNAL  the number of the signal
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static int is_chosen(const char* kind, int descriptor) {
  static atomic_int changes;
  const char* log_path = getenv("INTERRUPT_LOG");
  if (log_path != NULL) {
    char link[64];
    char file[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    if (readlink(link, file, sizeof file - 1) < 0) file[0] = '-';
    FILE* log = fopen(log_path, "a");
    fprintf(log, "%s %s\n", kind, file);
    fclose(log);
  }
  const char* chosen = getenv("INTERRUPT_AT");
  return chosen != NULL && changes++ == atoi(chosen);
}

static void interrupt(void) {
  raise(atoi(getenv("INTERRUPT_SIGNAL")));
}

ssize_t pwrite64(int descriptor, const void* bytes, size_t size, off64_t offset) {
  if (is_chosen("write", descriptor)) {
    REAL(pwrite64)(descriptor, bytes, size / 2, offset);
    interrupt();
  }
  return REAL(pwrite64)(descriptor, bytes, size, offset);
}

// A process that is killed loses nothing that it has written, so waiting for the disk is left out.
int fdatasync(int descriptor) {
  if (is_chosen("sync", descriptor)) interrupt();
  return 0;
}

int fsync(int descriptor) {
  return fdatasync(descriptor);
}

int unlink(const char* path) {
  if (is_chosen("unlink", -1)) interrupt();
  return REAL(unlink)(path);
}
