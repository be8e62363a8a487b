// SPDX-License-Identifier: MIT
/* Seeds for fuzz_recording, in the folder that is named: one story in each form and byte order. */
#include <fcntl.h>

#include "base/file.h"
#include "perfdata/piece.h"
#include "support/recording.h"
#include "support/toy_kernel.h"

/* clang-format off */
static const char *const formats[] = {
	FORMAT_START("kmalloc", 7)
	FORMAT_FIELD("unsigned long call_site", 8, 8, 0)
	FORMAT_FIELD("const void * ptr", 16, 8, 0)
	FORMAT_FIELD("size_t bytes_req", 24, 8, 0)
	FORMAT_FIELD("size_t bytes_alloc", 32, 8, 0)
	"\nprint fmt: \"%pS %zu\", (void *)REC->call_site, REC->bytes_req\n",

	FORMAT_START("mm_page_alloc", 8)
	FORMAT_FIELD("unsigned long pfn", 8, 8, 0)
	FORMAT_FIELD("unsigned int order", 24, 4, 0)
	FORMAT_FIELD("unsigned long gfp_flags", 16, 8, 0)
	FORMAT_FIELD("int migratetype", 36, 4, 1)
	"\nprint fmt: \"gfp_flags=%s\", __print_flags(REC->gfp_flags, \"|\", { 1, \"GFP_DMA\" })\n",
};
/* clang-format on */

static void add_piece(struct recording *recording, const struct ksym_buf *bytes)
{
	struct ksym_piece piece = { KSYM_PIECE_KERNEL, -1, { (uint8_t *)bytes->data, bytes->len } };

	ksym_piece_encode(&piece, recording->header.swap, &recording->records);
}

static void add_samples(struct recording *recording, uint64_t time)
{
	struct ksym_perf_sample sample = {
		.ip = TOY_MODULES + 8,
		.time = time,
		.period = 1,
		.misc = PERF_RECORD_MISC_KERNEL,
		.callchain = WORDS(PERF_CONTEXT_KERNEL, TOY_MODULES + 8, TOY_TEXT + 0x110),
		.raw = { (const uint8_t *)(const uint64_t[]){ 7, TOY_TEXT + 0x120, 1, 3, 32 }, 40 },
	};

	ksym_vec_for_each(event, &recording->header.events) {
		sample.event = *event;
		recording_add_sample(recording, sample);
	}
	recording_end_round(recording);
}

static void tell_story(struct recording *recording)
{
	struct perf_event_attr attr = { PERF_TYPE_SOFTWARE,
					.sample_type = USUAL_FIELDS | PERF_SAMPLE_CALLCHAIN };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf piece = { 0 };

	recording_add_event(recording, "cpu-clock", attr);
	attr.type = PERF_TYPE_TRACEPOINT;
	attr.sample_type |= PERF_SAMPLE_RAW;
	for (attr.config = 7; attr.config < 7 + ARRAY_SIZE(formats); attr.config++)
		recording_add_event(recording, "", attr);
	recording_add_formats(recording, "kmem", formats, ARRAY_SIZE(formats), "");

	toy_pack_first(toy_module("old", TOY_MODULES, 2), &piece);
	add_piece(recording, &piece);
	add_samples(recording, 5);
	toy_pack_unload("old", 10, &piece);
	add_piece(recording, &piece);
	toy_pack_load(toy_module("new", TOY_MODULES, 1), 20, &piece);
	add_piece(recording, &piece);
	add_samples(recording, 25);
}

static void save(const struct recording *recording, unsigned int form, const char *folder)
{
	KSYM_AUTO(ksym_freep)
	char *path = ksym_format("%s/story-%d-%u", folder, recording->header.swap, form);
	KSYM_AUTO(ksym_blob_free) struct ksym_blob bytes = { 0 };
	KSYM_AUTO(ksym_closep) int fd = creat(path, 0644);

	assert_ok(ksym_file_load(recording_save(recording, "story", form), 0, &bytes));
	assert_ok(ksym_write_all(fd, path, bytes.data, bytes.size));
}

int main(int argc, char **argv)
{
	assert_int_equal(argc, 2);
	for (int swap = 0; swap < 2; swap++) {
		KSYM_AUTO(recording_free) struct recording recording = { .header.swap = swap };

		tell_story(&recording);
		for (unsigned int form = RECORDING_FILE; form <= RECORDING_KILLED; form++)
			save(&recording, form, argv[1]);
	}
	return 0;
}
