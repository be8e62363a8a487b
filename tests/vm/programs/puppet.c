// SPDX-License-Identifier: MIT
/* Runs one command for each line of its input, and answers each with a number. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <err.h>
#include <execinfo.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int counters[8] = { 1 };
static void *library;

__attribute__((noipa)) void FUNCTION(long rounds)
{
	for (volatile long i = 0; i < rounds; i++)
		continue;
}

__attribute__((noipa)) static void spin(long milliseconds)
{
	for (clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000); clock() < end;)
		FUNCTION(1000000);
}

__attribute__((noipa)) static void write_file(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY);

	if (fd < 0 || write(fd, text, strlen(text)) < 0)
		err(1, "%s", path);
	close(fd);
}

static void *serve(void *unused);

/* Answers with the return addresses, and never returns. */
__attribute__((noipa, noreturn)) static void print_stack(void)
{
	void *stack[3];

	backtrace(stack, 3);
	printf("%p,%p,%p\n", stack[0], stack[1], stack[2]);
	serve(NULL);
	abort();
}

/* Its return address lies past its end. */
__attribute__((noipa)) static void ends_in_a_call(void)
{
	print_stack();
}

static void *load(const char *path)
{
	library = dlopen(path, RTLD_NOW);
	if (!library)
		errx(1, "%s", dlerror());
	return *(void **)dlsym(library, "entry");
}

static void *obey(const char *command, char *rest)
{
	pthread_t thread;

	if (!strcmp(command, "self"))
		return FUNCTION;
	if (!strcmp(command, "data"))
		return &counters[3];
	if (!strcmp(command, "libc"))
		return dlsym(RTLD_DEFAULT, rest);
	if (!strcmp(command, "vdso"))
		return dlsym(dlopen("linux-vdso.so.1", RTLD_NOW | RTLD_NOLOAD), rest);
	if (!strcmp(command, "load"))
		return load(rest);
	if (!strcmp(command, "generate"))
		return mmap(NULL, 1 << 20, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1,
			    0);

	if (!strcmp(command, "unload")) {
		dlclose(library);
	} else if (!strcmp(command, "spin")) {
		spin(atol(rest));
	} else if (!strcmp(command, "write")) {
		const char *path = strsep(&rest, " ");

		write_file(path, rest);
	} else if (!strcmp(command, "quit")) {
		exit(0);
	} else if (!strcmp(command, "stack")) {
		ends_in_a_call();
	} else if (!strcmp(command, "exec")) {
		execl(rest, rest, "greet", NULL);
		err(1, "%s", rest);
	} else if (!strcmp(command, "end-main-thread")) {
		pthread_create(&thread, NULL, serve, "greet");
		syscall(SYS_exit, 0);
	}
	return NULL;
}

static void *serve(void *greets)
{
	char line[4096];

	if (greets)
		puts("0");
	while (fgets(line, sizeof(line), stdin)) {
		char *rest = line, *command;

		line[strcspn(line, "\n")] = '\0';
		command = strsep(&rest, " ");
		printf("0x%lx\n", (unsigned long)obey(command, rest));
	}
	exit(0);
}

int main(int argc, char **argv)
{
	setlinebuf(stdout);
	serve(argv[1]);
}
