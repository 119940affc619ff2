/* Makes paths read-only for this process and all that it starts, with no privilege.
 *
 * The kernel refuses the write, so it does not matter which program tries it or how the path is
 * spelled. A mount namespace is exact, and is tried first. Landlock needs no user namespace, but
 * can only allow whole hierarchies: under it, no new entry can be made in a folder above a
 * protected path.
 */
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

enum protection { UNPROTECTED, BY_MOUNTS, BY_LANDLOCK };

/* `paths` end with NULL. Each starts with a sign: - is protected, and + writable within those. */
static int write_setting(const char *file, const char *format, int id) {
    int descriptor = open(file, O_WRONLY);
    int written = dprintf(descriptor, format, id, id);
    close(descriptor);
    return written > 0;
}

static int enter_mount_namespace(void) {
    int user = geteuid(), group = getegid();
    if (unshare(CLONE_NEWNS) < 0 &&
        !(unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 &&
          write_setting("/proc/self/setgroups", "deny", 0) &&
          write_setting("/proc/self/uid_map", "%d %d 1", user) &&
          write_setting("/proc/self/gid_map", "%d %d 1", group)))
        return 0;
    return mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0; /* automounts still arrive */
}

static int protect_by_mounts(char **paths) {
    if (!enter_mount_namespace()) return 0;
    for (char **path = paths; *path; path++)
        if (**path == '+') mount(*path + 1, *path + 1, NULL, MS_BIND | MS_REC, NULL);
    for (char **path = paths; *path; path++) {
        struct statvfs status;
        const char *name = *path + 1;
        if (**path != '-' || statvfs(name, &status) < 0) continue;
        /* A user namespace may not drop these from a mount. */
        unsigned long locked = status.f_flag & (MS_NOSUID | MS_NODEV | MS_NOEXEC);
        if (mount(name, name, NULL, MS_BIND | MS_REC, NULL) < 0 ||
            mount(NULL, name, NULL, MS_REMOUNT | MS_BIND | MS_RDONLY | locked, NULL) < 0)
            return 0;
    }
    return 1;
}

/* Some systems let a process into a user namespace, and then deny it all that it came for. */
static int mounts_work(char **paths) {
    int status = 1;
    pid_t child = fork();
    if (child == 0) _exit(!protect_by_mounts(paths));
    waitpid(child, &status, 0);
    return status == 0;
}

/* From linux/landlock.h, which older systems' headers lack. */
enum { CREATE_RULESET = 444, ADD_RULE, RESTRICT_SELF, ASK_VERSION = 1, PATH_BENEATH = 1 };
enum { WRITE_FILE = 1 << 1, CHANGE_FOLDER = 0x1ff0, REFER = 1 << 13, TRUNCATE = 1 << 14 };

static void allow(int ruleset, uint64_t rights, const char *path) {
    struct { uint64_t rights; int32_t descriptor; } __attribute__((packed)) rule;
    struct stat status;
    if ((rule.descriptor = open(path, O_PATH | O_NOFOLLOW)) < 0) return;
    fstat(rule.descriptor, &status);
    rule.rights = S_ISDIR(status.st_mode) ? rights : rights & (WRITE_FILE | TRUNCATE);
    syscall(ADD_RULE, ruleset, PATH_BENEATH, &rule, 0);
    close(rule.descriptor);
}

/* Allows all that is at or under `top` and leads to no protected path. The root is "". */
static void allow_the_rest(int ruleset, uint64_t rights, const char *top, char **paths) {
    size_t length = strlen(top);
    int is_above = 0;
    for (char **path = paths; *path; path++) {
        if (**path != '-' || strncmp(*path + 1, top, length)) continue;
        if ((*path)[1 + length] == 0) return;
        is_above |= (*path)[1 + length] == '/';
    }
    if (!is_above) return allow(ruleset, rights, top);
    DIR *folder = opendir(length ? top : "/");
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        char *inner;
        if (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..")) continue;
        if (asprintf(&inner, "%s/%s", top, entry->d_name) < 0) continue;
        allow_the_rest(ruleset, rights, inner, paths);
        free(inner);
    }
    if (folder) closedir(folder);
}

static int protect_by_landlock(char **paths) {
    long version = syscall(CREATE_RULESET, NULL, 0, ASK_VERSION);
    if (version < 2) return 0; /* the first forbids moving any file to another folder */
    uint64_t rights = WRITE_FILE | CHANGE_FOLDER | REFER | (version >= 3 ? TRUNCATE : 0);
    int ruleset = syscall(CREATE_RULESET, &rights, sizeof rights, 0);
    allow_the_rest(ruleset, rights, "", paths);
    for (char **path = paths; *path; path++)
        if (**path == '+') allow(ruleset, rights, *path + 1);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    int is_restricted = syscall(RESTRICT_SELF, ruleset, 0) == 0;
    close(ruleset);
    return is_restricted;
}

static enum protection protect(char **paths) {
    if (!*paths) return UNPROTECTED;
    if (mounts_work(paths) && protect_by_mounts(paths)) return BY_MOUNTS;
    return protect_by_landlock(paths) ? BY_LANDLOCK : UNPROTECTED;
}

/* For one command; see overlay.py. Without `volatile`, its end would flush the whole disk. */
static int mount_overlay(const char *layers) {
    static const char options[] =
        "lowerdir=mask:lower,upperdir=upper,workdir=work,userxattr,volatile";
    return chdir(layers) == 0 && unshare(CLONE_NEWNS) == 0 &&
           mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0 &&
           mount("overlay", "target", "overlay", 0, options) == 0;
}
