// SPDX-License-Identifier: MIT
#include "replay/sample_log.h"

#include "base/leb128.h"
#include "perfdata/off_cpu.h"

#define NSEC_PER_MSEC UINT64_C(1000000)

bool ksym_sample_log_add(struct ksym_sample_log *log, const struct ksym_count *count, uint64_t time,
			 uint64_t period)
{
	const struct ksym_logged_sample sample = { (uintptr_t)count, time / NSEC_PER_MSEC, period };
	struct ksym_buf *bytes = &log->bytes;
	char *at;

	if (!time || ksym_is_time_of_total(time))
		return true;
	if (!ksym_buf_reserve(bytes, (size_t)3 * KSYM_LONGEST_LEB128))
		return false;
	log->earliest_ms = bytes->len ? KSYM_MIN(log->earliest_ms, sample.ms) : sample.ms;
	log->latest_ms = KSYM_MAX(log->latest_ms, sample.ms);

	at = ksym_put_difference(bytes->data + bytes->len, log->last.count, sample.count);
	at = ksym_put_difference(at, log->last.ms, sample.ms);
	at = ksym_put_difference(at, log->last.period, sample.period);
	bytes->len = (size_t)(at - bytes->data);
	log->last = sample;
	return true;
}

size_t ksym_sample_log_read(struct ksym_sample_log_reader *reader, struct ksym_logged_sample *out,
			    size_t most)
{
	/* Local copies can stay in registers. */
	struct ksym_cursor in = reader->in;
	struct ksym_logged_sample sample = reader->last;
	size_t count = 0;

	while (count < most && in.left) {
		sample.count += ksym_cursor_leb128(&in, true);
		sample.ms += ksym_cursor_leb128(&in, true);
		sample.period += ksym_cursor_leb128(&in, true);
		out[count++] = sample;
	}
	*reader = (struct ksym_sample_log_reader){ in, sample };
	return count;
}
