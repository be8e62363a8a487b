// SPDX-License-Identifier: MIT
/* Names paths that are not in memory when their calls start, and then execs from a second thread.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

/* A new mapping of a file that holds `text`. Nothing has touched its page. */
static const char *untouched(const char *text)
{
	FILE *file = tmpfile();

	fputs(text, file);
	fflush(file);
	return mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, fileno(file), 0);
}

static void *run_true(void *unused)
{
	char *const words[] = { "true", NULL };

	execv(untouched("/missing/program"), words);
	execv(untouched("/bin/true"), words);
	return unused;
}

int main(void)
{
	pthread_t thread;

	close(open(untouched("/etc/group"), O_RDONLY));
	pthread_create(&thread, NULL, run_true, NULL);
	pause();
	return 1;
}
