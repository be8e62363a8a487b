// SPDX-License-Identifier: MIT
/*
 * usage: hot_bpf MILLISECONDS [NAME]
 * Loads a slow socket filter, prints its line of /proc/kallsyms, and sends packets through it.
 * The filter has a second function, which never runs, so that its entry has two tags to choose
 * from.
 */
#include <err.h>
#include <linux/bpf.h>
#include <linux/btf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define ALU(operation, reg, value)                                    \
	{                                                             \
		BPF_ALU64 | (operation) | BPF_K, (reg), 0, 0, (value) \
	}
#define JUMP(test, reg, value, distance)                                \
	{                                                               \
		BPF_JMP | (test) | BPF_K, (reg), 0, (distance), (value) \
	}

/* Describes "int NAME(void)" as type 3, and "int spare(void)" as type 4. */
static int load_types(const char *name)
{
	struct types {
		struct btf_header header;
		unsigned int words[13];
		char strings[128];
	} types = {
		.header = { .magic = BTF_MAGIC,
			    .version = BTF_VERSION,
			    .hdr_len = sizeof(types.header),
			    .type_len = sizeof(types.words),
			    .str_off = sizeof(types.words),
			    .str_len = sizeof(types.strings) },
		.words = { 1, BTF_KIND_INT << 24, 4, 32, 0, BTF_KIND_FUNC_PROTO << 24, 1, 11,
			   BTF_KIND_FUNC << 24, 2, 5, BTF_KIND_FUNC << 24, 2 },
		.strings = "\0int\0spare",
	};
	union bpf_attr attr;

	snprintf(types.strings + 11, sizeof(types.strings) - 11, "%s", name);
	memset(&attr, 0, sizeof(attr));
	attr.btf = (unsigned long)&types;
	attr.btf_size = sizeof(types);
	return syscall(SYS_bpf, BPF_BTF_LOAD, &attr, sizeof(attr));
}

static int load_filter(const char *name)
{
	static const struct bpf_insn code[] = {
		{ BPF_LDX | BPF_MEM | BPF_W, BPF_REG_2, BPF_REG_1 }, /* the packet's length */
		JUMP(BPF_JLT, BPF_REG_2, 1000, 1),
		{ BPF_JMP | BPF_CALL, 0, BPF_PSEUDO_CALL, 0, 8 },
		ALU(BPF_MOV, BPF_REG_0, 0),
		ALU(BPF_MOV, BPF_REG_2, 0),
		JUMP(BPF_JGT, BPF_REG_2, 2000, 1),
		ALU(BPF_ADD, BPF_REG_0, 3),
		ALU(BPF_ADD, BPF_REG_2, 1),
		JUMP(BPF_JLT, BPF_REG_2, 4000, -4),
		ALU(BPF_MOV, BPF_REG_0, 0), /* drop the packet, so that nobody need read it */
		{ BPF_JMP | BPF_EXIT },
		ALU(BPF_MOV, BPF_REG_0, 0),
		{ BPF_JMP | BPF_EXIT },
	};
	union bpf_attr attr = {
		.prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
		.insns = (unsigned long)code,
		.insn_cnt = sizeof(code) / sizeof(code[0]),
		.license = (unsigned long)"Dual MIT/GPL",
	};
	static const struct bpf_func_info functions[] = { { 0, 3 }, { 11, 4 } };

	/* A longer name than the program's own field holds is known only from its types. */
	if (strlen(name) >= sizeof(attr.prog_name)) {
		attr.prog_btf_fd = load_types(name);
		attr.func_info = (unsigned long)functions;
		attr.func_info_rec_size = sizeof(functions[0]);
		attr.func_info_cnt = 2;
	}
	strncpy(attr.prog_name, name, sizeof(attr.prog_name) - 1);
	return syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof(attr));
}

static void print_symbol(const char *name)
{
	FILE *kallsyms = fopen("/proc/kallsyms", "r");
	char line[1024];

	if (!kallsyms)
		err(1, "/proc/kallsyms");
	while (fgets(line, sizeof(line), kallsyms))
		if (strstr(line, " bpf_prog_") && strstr(line, name))
			fputs(line, stdout);
	fclose(kallsyms);
	fflush(stdout);
}

static long now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int main(int argc, char **argv)
{
	const char *name = argc > 2 ? argv[2] : "hot_filter";
	int filter, sockets[2];

	if (argc < 2)
		errx(2, "usage: hot_bpf MILLISECONDS [NAME]");
	filter = load_filter(name);
	if (filter < 0 || socketpair(AF_UNIX, SOCK_DGRAM, 0, sockets) ||
	    setsockopt(sockets[1], SOL_SOCKET, SO_ATTACH_BPF, &filter, sizeof(filter)))
		err(1, "cannot attach the filter");
	print_symbol(name);

	for (long end = now_ms() + atol(argv[1]); now_ms() < end;)
		for (int i = 0; i < 50; i++)
			if (write(sockets[0], "x", 1) < 0)
				err(1, "write");
	return 0;
}
