// SPDX-License-Identifier: MIT
#include "support/recording.h"

#include <fcntl.h>

#include "perfdata/writer.h"
#include "support/check.h"

static void reverse_precise_ip(struct perf_event_attr *attr)
{
	attr->precise_ip = (attr->precise_ip & 1) << 1 | attr->precise_ip >> 1;
}

const struct ksym_perf_event *recording_add_event(struct recording *recording, const char *name,
						  struct perf_event_attr attr)
{
	struct ksym_perf_header *header = &recording->header;
	uint64_t id = 100 + header->events.len;

	attr.size = sizeof(attr);
	attr.sample_id_all = 1;
	id = ksym_load_u64(&id, header->swap);
	/* The conversion is its own inverse, but for that one field. */
	if (header->swap) {
		reverse_precise_ip(&attr);
		ksym_perf_attr_to_host(&attr);
		reverse_precise_ip(&attr);
	}
	assert_ok(ksym_perf_header_add_event(header,
					     (struct ksym_bytes){ (uint8_t *)&attr, sizeof(attr) },
					     (struct ksym_bytes){ (uint8_t *)&id, sizeof(id) }));
	assert_ok(ksym_perf_header_name_event(header, *ksym_vec_last(&header->events), name));
	return *ksym_vec_last(&header->events);
}

static void put_if(struct recording *recording, uint64_t present, uint64_t value)
{
	if (present)
		ksym_put_u64(&recording->records, value, recording->header.swap);
}

static void put_pair_if(struct recording *recording, uint64_t present, uint32_t first,
			uint32_t second)
{
	if (present) {
		ksym_put_u32(&recording->records, first, recording->header.swap);
		ksym_put_u32(&recording->records, second, recording->header.swap);
	}
}

void recording_add_sample(struct recording *recording, struct ksym_perf_sample sample)
{
	const struct ksym_perf_event *event =
		sample.event ? sample.event : recording->header.events.at[0];
	struct ksym_buf *out = &recording->records;
	uint64_t type = event->attr.sample_type;
	bool swap = recording->header.swap;
	size_t start = ksym_perf_record_begin(out, PERF_RECORD_SAMPLE, sample.misc, swap);

	put_if(recording, type & PERF_SAMPLE_IDENTIFIER, event->ids.at[0]);
	put_if(recording, type & PERF_SAMPLE_IP, sample.ip);
	put_pair_if(recording, type & PERF_SAMPLE_TID, sample.pid, sample.tid);
	put_if(recording, type & PERF_SAMPLE_TIME, sample.time);
	put_if(recording, type & PERF_SAMPLE_ADDR, sample.addr);
	put_if(recording, type & PERF_SAMPLE_ID, event->ids.at[0]);
	put_if(recording, type & PERF_SAMPLE_STREAM_ID, event->ids.at[0]);
	put_pair_if(recording, type & PERF_SAMPLE_CPU, sample.cpu, 0);
	put_if(recording, type & PERF_SAMPLE_PERIOD, sample.period);
	put_if(recording, type & PERF_SAMPLE_CALLCHAIN, sample.callchain.count);
	for (size_t i = 0; i < sample.callchain.count; i++)
		put_if(recording, type & PERF_SAMPLE_CALLCHAIN,
		       ksym_perf_word(&sample.callchain, i));
	if (type & PERF_SAMPLE_RAW) {
		ksym_put_u32(out, ksym_align_up(sample.raw.size + 4, 8) - 4, swap);
		ksym_buf_put(out, sample.raw.data, sample.raw.size);
	}
	put_if(recording, type & PERF_SAMPLE_STACK_USER, sample.user_stack.size);
	if (type & PERF_SAMPLE_STACK_USER && sample.user_stack.size) {
		ksym_buf_put(out, sample.user_stack.data, sample.user_stack.size);
		ksym_put_u64(out, sample.user_stack.size, swap);
	}
	ksym_perf_record_end(out, start, swap);
}

void recording_add_sideband(struct recording *recording, struct ksym_perf_sideband record)
{
	ksym_perf_sideband_encode(&recording->header, &record, &recording->records);
}

void recording_end_round(struct recording *recording)
{
	ksym_perf_marker_encode(KSYM_PERF_RECORD_FINISHED_ROUND, recording->header.swap,
				&recording->records);
}

static void put_terminated(struct ksym_buf *out, const char *text)
{
	ksym_buf_put(out, text, strlen(text) + 1);
}

void recording_add_formats(struct recording *recording, const char *system,
			   const char *const *formats, size_t count, const char *printk_formats)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf data = { 0 };
	bool swap = recording->header.swap;

	put_terminated(&data, "\027\010\104tracing0.5");
	ksym_buf_putc(&data, (char)(swap != KSYM_HOST_BIG_ENDIAN));
	ksym_buf_putc(&data, 8);
	ksym_put_u32(&data, 4096, swap);
	put_terminated(&data, "header_page");
	ksym_put_u64(&data, 0, swap);
	put_terminated(&data, "header_event");
	ksym_put_u64(&data, 0, swap);
	ksym_put_u32(&data, 0, swap); /* ftrace's own events */
	ksym_put_u32(&data, 1, swap);
	put_terminated(&data, system);
	ksym_put_u32(&data, count, swap);
	for (size_t i = 0; i < count; i++) {
		ksym_put_u64(&data, strlen(formats[i]), swap);
		ksym_buf_puts(&data, formats[i]);
	}
	ksym_put_u32(&data, 0, swap); /* kallsyms */
	ksym_put_u32(&data, strlen(printk_formats), swap);
	ksym_buf_puts(&data, printk_formats);
	assert_ok(ksym_perf_header_add_feature(
		&recording->header, KSYM_PERF_FEATURE_TRACING_DATA,
		(struct ksym_bytes){ (uint8_t *)data.data, data.len }));
}

const char *recording_save(const struct recording *recording, const char *name, unsigned int form)
{
	const char *path = scratch_file(name, "", 0);
	KSYM_AUTO(ksym_closep) int fd = open(path, O_WRONLY | O_CLOEXEC);
	struct ksym_perf_writer_options options = { fd, path, form & RECORDING_PIPE,
						    !!(form & RECORDING_ZSTD) };
	struct ksym_perf_writer *writer;

	assert_false(recording->records.failed);
	assert_ok(ksym_perf_writer_new(&recording->header, &options, &writer));
	assert_ok(ksym_perf_writer_put(writer, recording->records.data, recording->records.len));
	if (!(form & RECORDING_KILLED))
		assert_ok(ksym_perf_writer_finish(writer));
	ksym_perf_writer_free(writer);
	return path;
}

void recording_free(struct recording *recording)
{
	ksym_perf_header_free(&recording->header);
	ksym_buf_free(&recording->records);
}
