// SPDX-License-Identifier: MIT
/*
 * usage: run_bpf OBJECT COMMAND
 * Loads the socket filter of an object file, and sends packets through it while COMMAND runs.
 */
#include <bpf/libbpf.h>
#include <err.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	struct bpf_object *object = argc == 3 ? bpf_object__open(argv[1]) : NULL;
	int filter, sockets[2], status;

	if (!object || bpf_object__load(object))
		errx(2, "usage: run_bpf OBJECT COMMAND");
	filter = bpf_program__fd(bpf_object__next_program(object, NULL));
	if (socketpair(AF_UNIX, SOCK_DGRAM, 0, sockets) ||
	    setsockopt(sockets[1], SOL_SOCKET, SO_ATTACH_BPF, &filter, sizeof(filter)))
		err(1, "cannot attach the filter");

	if (fork() == 0)
		_exit(execlp("sh", "sh", "-c", argv[2], NULL));
	while (waitpid(-1, &status, WNOHANG) == 0)
		if (write(sockets[0], "x", 1) < 0)
			err(1, "write");
	return status != 0;
}
