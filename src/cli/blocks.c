// SPDX-License-Identifier: MIT
#include "cli/blocks.h"

#include <sys/stat.h>

#include "cli/terminal.h"

enum {
	BLOCK = 128 << 10
};

bool blocks_start(struct blocks *blocks)
{
	struct stat info;

	if (fflush(stdout) || fstat(STDOUT_FILENO, &info) || !S_ISREG(info.st_mode))
		return false;
	*blocks = (struct blocks){ .offset = (uint64_t)info.st_size };
	return true;
}

struct ksym_error *blocks_write(void *context, const char *text, size_t size)
{
	struct blocks *blocks = context;
	size_t head = BLOCK - blocks->offset % BLOCK, tail;

	blocks->offset += size;
	if (size >= head) {
		tail = blocks->offset % BLOCK;
		ksym_buf_put(&blocks->held, text, head);
		KSYM_TRY(stdout_drain(&blocks->held));
		KSYM_TRY(stdout_write(NULL, text + head, size - head - tail));
		text += size - tail;
		size = tail;
	}
	ksym_buf_put(&blocks->held, text, size);
	KSYM_TRY_ALLOC(!blocks->held.failed);
	return NULL;
}

struct ksym_error *blocks_finish(struct blocks *blocks, struct ksym_error *err)
{
	struct ksym_error *last = stdout_drain(&blocks->held);

	ksym_buf_free(&blocks->held);
	if (!err)
		return last;
	ksym_error_free(last);
	return err;
}
