// SPDX-License-Identifier: MIT
/*
 * Keeps the kernel busy in many ways at once: files, paths, memory, pipes, sockets and processes,
 * each reached through a few levels of user calls.
 *
 * usage: bench_workload mixed|processes SECONDS FOLDER
 */
#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/hash.h"
#include "base/parallel.h"

#define NOINLINE __attribute__((noinline))

static char block[16384];
static uint64_t seed;

static uint64_t random_below(uint64_t limit)
{
	return ksym_hash_u64(++seed) % limit;
}

static void check(bool worked, const char *what)
{
	if (!worked) {
		perror(what);
		exit(1);
	}
}

static NOINLINE void write_files(void)
{
	char name[32];
	int fd;

	snprintf(name, sizeof(name), "%d.%d", getpid(), (int)random_below(64));
	fd = open(name, O_RDWR | O_CREAT | O_TRUNC, 0600);
	check(fd >= 0, name);
	for (uint64_t i = random_below(8); i; i--)
		check(write(fd, block, sizeof(block)) > 0, "write");
	check(pread(fd, block, sizeof(block), 0) >= 0, "read");
	close(fd);
	unlink(name);
}

static NOINLINE void walk_folder(void)
{
	static const char *const folders[] = { "/proc/self", "/proc/self/fd", "/sys/kernel",
					       "/etc" };
	DIR *folder = opendir(folders[random_below(ARRAY_SIZE(folders))]);
	struct dirent *entry;
	struct stat info;

	while (folder && (entry = readdir(folder)))
		fstatat(dirfd(folder), entry->d_name, &info, AT_SYMLINK_NOFOLLOW);
	if (folder)
		closedir(folder);
}

static NOINLINE void touch_memory(void)
{
	size_t size = (1 + random_below(128)) << 12;
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	check(memory != MAP_FAILED, "mmap");
	for (size_t at = 0; at < size; at += 4096)
		memory[at] = 1;
	mprotect(memory, size, PROT_READ);
	munmap(memory, size);
}

static NOINLINE void pass_messages(void)
{
	int ends[2];

	check(!(random_below(2) ? pipe(ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends)), "pipe");
	for (int i = 0; i < 30; i++) {
		check(write(ends[1], block, 1 + random_below(4096)) > 0, "write");
		check(read(ends[0], block, sizeof(block)) > 0, "read");
	}
	close(ends[0]);
	close(ends[1]);
}

static int compare_bytes(const void *a, const void *b)
{
	return *(const char *)a - *(const char *)b;
}

static NOINLINE void compute(void)
{
	for (size_t i = 0; i < 1000; i++)
		block[i] = (char)random_below(100);
	qsort(block, 1000, 1, compare_bytes);
}

static NOINLINE void run_program(void)
{
	static const char *const programs[] = { "true", "uname", "date", "id", "nproc" };
	char *argv[] = { (char *)programs[random_below(ARRAY_SIZE(programs))], NULL };
	pid_t child;

	check(!posix_spawnp(&child, argv[0], NULL, NULL, argv, environ), argv[0]);
	waitpid(child, NULL, 0);
}

static NOINLINE void dispatch(uint64_t depth)
{
	static void (*const jobs[])(void) = { write_files, walk_folder, touch_memory, pass_messages,
					      compute };

	if (depth)
		dispatch(depth - 1);
	else if (!random_below(200))
		run_program();
	else
		jobs[random_below(ARRAY_SIZE(jobs))]();
}

static void work(bool mixed, uint64_t until)
{
	while (ksym_now_ns() < until) {
		if (mixed)
			dispatch(random_below(4));
		else
			run_program();
	}
}

int main(int argc, char **argv)
{
	int status, failed = 0;
	uint64_t until;

	if (argc != 4) {
		fputs("usage: bench_workload mixed|processes SECONDS FOLDER\n", stderr);
		return 2;
	}
	until = ksym_now_ns() + (uint64_t)(strtod(argv[2], NULL) * 1e9);
	check(!chdir(argv[3]) && freopen("/dev/null", "w", stdout), argv[3]);
	/* Two at the most, so that a larger machine records no larger file. */
	for (unsigned int i = 0; i < 2 && i < ksym_default_jobs(); i++) {
		seed += UINT64_C(1) << 40;
		if (fork() == 0) {
			work(ksym_streq(argv[1], "mixed"), until);
			return 0;
		}
	}
	while (wait(&status) > 0)
		failed |= status;
	return failed != 0;
}
