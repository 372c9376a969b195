/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Prints what glibc's own file functions say of the tree in test_exec.py, which is its first argument. The
 * lines come in no fixed order. With a second argument it also writes there. */

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <ftw.h>
#include <glob.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define SHOW(call) (errno = 0, show(#call, (long) (call)))

static void show(const char *call, long result) {
        printf("%s: %ld %s\n", call, result, result < 0 ? strerror(errno) : "");
}

static int visit(const char *path, const struct stat *status, int type, struct FTW *at) {
        printf("nftw %s %s %d %d %o\n", path, path + at->base, at->level, type, status->st_mode);
        return strcmp(path + at->base, "package") == 0 && type == FTW_D ? FTW_SKIP_SUBTREE : FTW_CONTINUE;
}

static int visit_nearby(const char *path, const struct stat *status, int type, struct FTW *at) {
        struct stat own;

        printf("chdir %s %d\n", path,
               type == FTW_DP || lstat(path + at->base, &own) || own.st_ino == status->st_ino);
        printf("in %s\n", getcwd((char[4096]){}, 4096));
        return 0;
}

static int by_name(const FTSENT **a, const FTSENT **b) {
        return strcmp((*a)->fts_name, (*b)->fts_name);
}

static void walk_with_fts(int options) {
        FTS *fts = fts_open((char *[]){ "data", "./bin", "missing", NULL }, options, by_name);
        unsigned n = 0;

        for (FTSENT *entry; (entry = fts_read(fts));) {
                printf("fts %d %u %s %s %d %d\n", options, n++, entry->fts_path, entry->fts_name,
                       entry->fts_level, entry->fts_info);
                if (entry->fts_info == FTS_D && strcmp(entry->fts_name, "deep") == 0)
                        printf("first child %s\n", fts_children(fts, 0)->fts_name);
                if (entry->fts_info == FTS_D && strcmp(entry->fts_name, "bin") == 0)
                        fts_set(fts, entry, FTS_SKIP);
                if (entry->fts_info == FTS_SL)
                        fts_set(fts, entry, FTS_FOLLOW);
        }
        fts_close(fts);
}

static void list(void) {
        struct dirent **entries;
        glob_t found;

        SHOW(nftw(".", visit, 8, FTW_PHYS | FTW_ACTIONRETVAL));
        SHOW(nftw("data/deep/", visit, 8, FTW_DEPTH | FTW_PHYS));
        SHOW(nftw("lib", visit, 8, 0));
        SHOW(nftw("data", visit_nearby, 8, FTW_PHYS | FTW_CHDIR));
        SHOW(nftw("missing", visit, 8, 0));
        walk_with_fts(FTS_PHYSICAL);
        walk_with_fts(FTS_LOGICAL | FTS_SEEDOT);

        for (int i = 0, n = scandir("data", &entries, NULL, alphasort); i < n; i++)
                printf("scandir %d %s %d\n", i, entries[i]->d_name, entries[i]->d_type);
        SHOW(glob("*/[dt]*", GLOB_MARK, NULL, &found));
        for (size_t i = 0; i < found.gl_pathc; i++)
                printf("glob %zu %s\n", i, found.gl_pathv[i]);
}

static void look(void) {
        char path[4096] = {};
        struct statx extended;
        struct stat status;

        printf("realpath %s\n", realpath("data/link/../deep/./up/text", path));
        SHOW(open("data/text/", O_RDONLY));
        SHOW(open("data/link", O_RDONLY | O_NOFOLLOW));
        SHOW(open("data/dangling", O_RDONLY));
        SHOW(open("data/loop", O_RDONLY));
        SHOW(open("data", O_WRONLY));
        SHOW(access("data/text", X_OK));
        SHOW(readlink("data/link", path, 3));
        SHOW(stat("data/outside", &status) ?: (long) status.st_rdev);
        SHOW(syscall(SYS_statx, AT_FDCWD, "data/text", 0, STATX_SIZE, &extended)
                     ?: (long) extended.stx_size);

        int fd = open("data/text", O_RDONLY);
        SHOW(fd);
        SHOW(write(fd, "x", 1));
        SHOW(fstat(dup(fd), &status) ?: (long) status.st_mode);
        printf("mmap %.5s\n", (char *) mmap(NULL, 5, PROT_READ, MAP_SHARED, fd, 0));
        SHOW(fgetc(fopen("data/text", "re")));
        SHOW(fgetc(freopen("bin/script", "r", stdin)));
}

static void *read_often(void *n_good) {
        for (int i = 0; i < 50; i++) {
                FILE *stream = fopen("data/text", "r");

                *(int *) n_good += stream && fgetc(stream) == 'h' && fclose(stream) == 0;
        }
        return NULL;
}

static int status_of(pid_t pid) {
        int status;

        return waitpid(pid, &status, 0) < 0 ? -1 : status;
}

static void run_others(void) {
        posix_spawn_file_actions_t actions;
        pthread_t threads[12];
        int n_good[12] = {};
        pid_t pid;

        for (int i = 0; i < 12; i++)
                pthread_create(&threads[i], NULL, read_often, &n_good[i]);
        if ((pid = fork()) == 0)
                _exit(access("data/text", R_OK));
        SHOW(status_of(pid));
        for (int i = 0; i < 12; i++)
                SHOW(pthread_join(threads[i], NULL) ?: n_good[i]);

        if ((pid = vfork()) == 0) {
                closefrom(3);
                execle("bin/script", "script", "vfork", NULL, (char *[]){ NULL });
                _exit(1);
        }
        SHOW(status_of(pid));

        posix_spawn_file_actions_init(&actions);
        posix_spawn_file_actions_addchdir_np(&actions, "bin");
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "../data/text", O_RDONLY, 0);
        SHOW(posix_spawn(&pid, "./cat", &actions, NULL, (char *[]){ "cat", NULL }, NULL) ?: status_of(pid));
        posix_spawn_file_actions_destroy(&actions);

        closefrom(3);
        clearenv();
        SHOW(system("bin/cat data/text"));
        SHOW(access("data/text", R_OK));
}

static void change(void) {
        char file[] = "data/XXXXXX.tmp", folder[] = "data/XXXXXX";
        struct stat status;

        int fd = mkstemps(file, 4);
        SHOW(write(fd, "abc", 3));
        SHOW(rename(file, "data/made"));
        SHOW(stat("data/made", &status) ?: status.st_size + status.st_mode);
        SHOW(mkdtemp(folder) ? remove(folder) : -1);
        SHOW(fopen("data/made", "wx") ? 0 : -1);
        SHOW(ftell(fopen("data/made", "a")));
        SHOW(truncate("data/made", 1));
        SHOW(unlink("data/made"));
        SHOW(fstat(fd, &status) ?: status.st_size);
        SHOW(rmdir("data"));
        SHOW(mkdir("data/dangling", 0777));
}

int main(int argc, char **argv) {
        setvbuf(stdout, NULL, _IOLBF, 0);
        if (chdir(argv[1]) < 0)
                return 1;

        list();
        look();
        if (argc > 2)
                change();
        run_others();
        return 0;
}
