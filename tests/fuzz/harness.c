// SPDX-License-Identifier: MIT
#include "fuzz/harness.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "support/check.h"

static const char separator[] = "<PART>";

/* What lasts for one input. */
static KSYM_VEC(void *) blocks;
static KSYM_VEC(int) files;

void require_at(bool holds, const char *what, const char *file, int line)
{
	if (holds)
		return;
	fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, what);
	abort();
}

bool succeeds(struct ksym_error *err)
{
	if (!err)
		return true;
	require(ksym_error_code(err) != ENOMEM && *ksym_error_message(err));
	ksym_error_free(err);
	return false;
}

void touch(const char *text)
{
	volatile size_t len = text ? strlen(text) : 0;

	(void)len;
}

static void *keep(void *block)
{
	require(block && ksym_vec_push(&blocks, block));
	return block;
}

static uint8_t *copy(const uint8_t *data, size_t size)
{
	uint8_t *block = malloc(size ?: 1);

	require(block);
	return size ? memcpy(block, data, size) : block;
}

struct ksym_bytes take_part(struct ksym_bytes *input)
{
	const uint8_t *end = memmem(input->data, input->size, separator, strlen(separator));
	size_t size = end ? (size_t)(end - input->data) : input->size;
	size_t taken = end ? size + strlen(separator) : size;
	struct ksym_bytes part = { keep(copy(input->data, size)), size };

	*input = (struct ksym_bytes){ input->data + taken, input->size - taken };
	return part;
}

const char *as_string(struct ksym_bytes bytes)
{
	return keep(strndup((const char *)bytes.data, bytes.size));
}

static const char *path_of(int fd)
{
	require(fd >= 0 && ksym_vec_push(&files, fd));
	return keep(ksym_format("/proc/self/fd/%d", fd));
}

const char *as_file(struct ksym_bytes bytes)
{
	int fd = memfd_create("input", MFD_CLOEXEC);

	require_ok(ksym_write_all(fd, "input", bytes.data, bytes.size));
	return path_of(fd);
}

const char *as_pipe(struct ksym_bytes bytes)
{
	int ends[2];

	require(!pipe2(ends, O_CLOEXEC | O_NONBLOCK));
	require(write(ends[1], bytes.data, bytes.size) >= 0);
	close(ends[1]);
	return path_of(ends[0]);
}

struct ksym_elf *as_elf(struct ksym_bytes bytes)
{
	struct ksym_blob blob = { copy(bytes.data, bytes.size), bytes.size };
	struct ksym_elf *elf;

	return succeeds(ksym_elf_from_blob(&blob, "input", &elf)) ? elf : NULL;
}

static const char *empty_folder(void)
{
	static const char *path;

	if (!path) {
		path = scratch_path("empty");
		require(!mkdir(path, 0700));
		/* For the targets that run commands. */
		unsetenv("DEBUGINFOD_URLS");
		setenv("PERF_BUILDID_DIR", path, 1);
		setenv("PERF_PAGER", "cat", 1);
	}
	return path;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct ksym_log log = KSYM_LOG_INIT;
	struct ksym_symbol_opts symbol_opts = { .symfs = empty_folder(),
						.demangle = true,
						.log = &log };

	fuzz((struct ksym_bytes){ data, size }, &symbol_opts);

	ksym_log_free(&log);
	ksym_vec_for_each(block, &blocks)
		free(*block);
	ksym_vec_for_each(fd, &files)
		close(*fd);
	ksym_vec_free(&blocks);
	ksym_vec_free(&files);
	return 0;
}
