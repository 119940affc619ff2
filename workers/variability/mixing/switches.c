/* Linked into a mixed program: lays the file $SWEEPYARD_SWITCHES over its table of switches,
 * before any of its own code runs. switches.py describes the table.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

extern char sweepyard_switches[] __attribute__((visibility("hidden")));

__attribute__((constructor(101))) static void map_switches(void) {
    const char *path = getenv("SWEEPYARD_SWITCHES");
    if (!path) return;
    int file = open(path, O_RDWR);
    off_t size = lseek(file, 0, SEEK_END);
    int access = PROT_READ | PROT_WRITE;
    if (mmap(sweepyard_switches, size, access, MAP_SHARED | MAP_FIXED, file, 0) == MAP_FAILED)
        abort();
    close(file);
}
