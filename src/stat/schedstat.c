// SPDX-License-Identifier: MIT
/* Reads the counters from the text of /proc/schedstat, and from and to a recording. */
#include "stat/schedstat.h"

#include <ctype.h>

#include "perfdata/compose.h"
#include "perfdata/encode.h"

enum {
	MAX_CPUS = 1 << 13, /* the largest NR_CPUS */
	MAX_DOMAINS = 32,
	FIRST_VERSION = 15,
	LAST_VERSION = 17,
	VERSION_WITH_NAMES = 17,
};

static uint64_t key_of(uint32_t cpu, int32_t domain)
{
	return (uint64_t)cpu << 32 | (uint32_t)domain;
}

const struct ksym_schedstat_line *ksym_schedstat_find(const struct ksym_schedstat *stats,
						      uint32_t cpu, int32_t domain)
{
	return ksym_map_get(&stats->by_place, key_of(cpu, domain));
}

static struct ksym_error *set_version(struct ksym_schedstat *stats, uint64_t version)
{
	if (version < FIRST_VERSION || version > LAST_VERSION ||
	    (stats->version && version != stats->version))
		return ksym_error_new("its counters are of version %llu; ksym knows %d to %d",
				      (unsigned long long)version, FIRST_VERSION, LAST_VERSION);
	stats->version = (unsigned int)version;
	return NULL;
}

/* Starts the line's next reading. A third replaces the second. */
static struct ksym_error *add_reading(struct ksym_schedstat *stats, uint64_t cpu, int64_t domain,
				      uint64_t jiffies, struct ksym_schedstat_line **out)
{
	uint64_t key = key_of((uint32_t)cpu, (int32_t)domain);
	struct ksym_schedstat_line *line = ksym_map_get(&stats->by_place, key);

	if (cpu >= MAX_CPUS || domain >= MAX_DOMAINS)
		return ksym_error_coded(EFBIG, "it has more than %d CPUs, or %d domains for each",
					MAX_CPUS, MAX_DOMAINS);
	if (!line) {
		line = ksym_arena_alloc(&stats->arena, sizeof(*line));
		KSYM_TRY_ALLOC(line && ksym_map_put(&stats->by_place, key, line) &&
			       ksym_vec_push(&stats->lines, line));
		line->cpu = (uint32_t)cpu;
		line->domain = (int32_t)domain;
	}
	line->readings += line->readings < 2;
	line->jiffies[line->readings - 1] = jiffies;
	*out = line;
	return NULL;
}

/* From "00ff,0000000f" to "0-3,32-39". */
static void put_cpu_list(const char *mask, struct ksym_buf *out)
{
	const char *digit = mask + strlen(mask);
	unsigned int cpu = 0, run = 0;

	for (bool is_over = false; !is_over;) {
		unsigned long bits;

		is_over = digit == mask;
		if (!is_over && !isxdigit((unsigned char)*--digit))
			continue;
		bits = is_over ? 0 : strtoul((char[]){ *digit, '\0' }, NULL, 16);
		for (unsigned int bit = 0; bit < 4; bit++, cpu++) {
			if (!(bits >> bit & 1) && run)
				ksym_buf_printf(out, "%s%u", out->len ? "," : "", cpu - run);
			if (!(bits >> bit & 1) && run > 1)
				ksym_buf_printf(out, "-%u", cpu - 1);
			run = bits >> bit & 1 ? run + 1 : 0;
		}
	}
}

/* A domain that was rebuilt for other CPUs has started from zero, so its first reading is void. */
static struct ksym_error *parse_span(struct ksym_schedstat *stats, struct ksym_schedstat_line *line,
				     char **words)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf cpus = { 0 };
	const char *name = stats->version >= VERSION_WITH_NAMES ? strsep(words, " ") : NULL;
	const char *mask = strsep(words, " ") ?: "";

	if (line->mask) {
		line->readings -= line->readings > 1 && !ksym_streq(line->mask, mask);
		return NULL;
	}
	put_cpu_list(mask, &cpus);
	line->name = name ? ksym_arena_strdup(&stats->arena, name) : NULL;
	line->mask = ksym_arena_strdup(&stats->arena, mask);
	line->cpus = ksym_arena_strdup(&stats->arena, ksym_buf_string(&cpus));
	KSYM_TRY_ALLOC((line->name || !name) && line->mask && line->cpus && !cpus.failed);
	return NULL;
}

static struct ksym_error *parse_values(const struct ksym_schedstat *stats,
				       struct ksym_schedstat_line *line, char *words)
{
	size_t count = ksym_schedstat_field_count(stats->version, line->domain);

	for (size_t i = 0; i < count; i++) {
		const char *word = strsep(&words, " ");

		if (!word || !ksym_take_decimal(&word, &line->values[line->readings - 1][i]))
			return ksym_error_new("a line of CPU %u has fewer than %zu counters",
					      line->cpu, count);
	}
	return NULL;
}

static bool take_label(const char *text, const char *label, uint64_t *number)
{
	if (!ksym_starts_with(text, label))
		return false;
	text += strlen(label);
	return ksym_take_decimal(&text, number);
}

struct ksym_error *ksym_schedstat_parse(struct ksym_schedstat *stats, char *text)
{
	uint64_t version = 0, jiffies = 0, cpu = 0, domain;

	take_label(strsep(&text, "\n"), "version ", &version);
	KSYM_TRY(set_version(stats, version));
	for (char *words; (words = strsep(&text, "\n"));) {
		struct ksym_schedstat_line *line = NULL;

		if (take_label(words, "cpu", &cpu))
			KSYM_TRY(add_reading(stats, cpu, KSYM_SCHEDSTAT_OF_CPU, jiffies, &line));
		else if (take_label(words, "domain", &domain))
			KSYM_TRY(add_reading(stats, cpu,
					     (int64_t)KSYM_MIN(domain, (uint64_t)MAX_DOMAINS),
					     jiffies, &line));
		else
			take_label(words, "timestamp ", &jiffies);
		if (!line)
			continue;
		strsep(&words, " ");
		if (line->domain != KSYM_SCHEDSTAT_OF_CPU)
			KSYM_TRY(parse_span(stats, line, &words));
		KSYM_TRY(parse_values(stats, line, words));
	}
	return NULL;
}

static void encode_line(const struct ksym_schedstat *stats, const struct ksym_schedstat_line *line,
			unsigned int reading, struct ksym_buf *out)
{
	bool is_cpu = line->domain == KSYM_SCHEDSTAT_OF_CPU;
	size_t start = ksym_perf_record_begin(
		out, is_cpu ? KSYM_PERF_RECORD_SCHEDSTAT_CPU : KSYM_PERF_RECORD_SCHEDSTAT_DOMAIN, 0,
		false);

	ksym_put_u64(out, line->jiffies[reading], false);
	ksym_put_u32(out, line->cpu, false);
	ksym_put_u16(out, (uint16_t)stats->version, false);
	ksym_put_u16(out, is_cpu ? 0 : (uint16_t)line->domain, false);
	/* Every version's record has the size of the latest. */
	for (size_t i = 0; i < ksym_schedstat_field_count(LAST_VERSION, line->domain); i++) {
		if (ksym_schedstat_is_wide(line->domain, i))
			ksym_put_u64(out, line->values[reading][i], false);
		else
			ksym_put_u32(out, (uint32_t)line->values[reading][i], false);
	}
	ksym_perf_record_end(out, start, false);
}

static void encode_domains(const struct ksym_schedstat *stats, uint32_t cpu, struct ksym_buf *out)
{
	int32_t count = 0;

	while (ksym_schedstat_find(stats, cpu, count))
		count++;
	ksym_put_u32(out, cpu, false);
	ksym_put_u32(out, (uint32_t)count, false);
	for (int32_t i = 0; i < count; i++) {
		const struct ksym_schedstat_line *domain = ksym_schedstat_find(stats, cpu, i);

		ksym_put_u32(out, (uint32_t)i, false);
		if (stats->version >= VERSION_WITH_NAMES)
			ksym_perf_string_encode(domain->name ?: "", false, out);
		ksym_perf_string_encode(domain->mask, false, out);
		ksym_perf_string_encode(domain->cpus, false, out);
	}
}

struct ksym_error *ksym_schedstat_encode(const struct ksym_schedstat *stats,
					 const struct ksym_intervals *cpus,
					 struct ksym_perf_header *header, struct ksym_buf *records)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf section = { 0 };
	int32_t most_domains = 1;

	for (unsigned int reading = 0; reading < 2; reading++) {
		ksym_vec_for_each(line, &stats->lines) {
			if ((*line)->readings == 2 &&
			    (!cpus->len || ksym_intervals_hold(cpus, (*line)->cpu)))
				encode_line(stats, *line, reading, records);
			most_domains = KSYM_MAX(most_domains, (*line)->domain + 1);
		}
	}
	KSYM_TRY_ALLOC(!records->failed);

	ksym_put_u32(&section, stats->version, false);
	ksym_put_u32(&section, (uint32_t)most_domains, false);
	ksym_vec_for_each(line, &stats->lines) {
		if ((*line)->domain == KSYM_SCHEDSTAT_OF_CPU)
			encode_domains(stats, (*line)->cpu, &section);
	}
	return ksym_perf_compose_section(header, KSYM_PERF_FEATURE_CPU_DOMAIN_INFO, &section);
}

static struct ksym_error *decode_line(struct ksym_schedstat *stats,
				      const struct ksym_perf_record *record, bool swap)
{
	struct ksym_cursor in = ksym_perf_record_body(record, swap);
	uint64_t jiffies = ksym_cursor_u64(&in), cpu = ksym_cursor_u32(&in);
	struct ksym_schedstat_line *line = NULL;
	int32_t domain;

	KSYM_TRY(set_version(stats, ksym_cursor_u16(&in)));
	domain = ksym_cursor_u16(&in);
	if (record->type == KSYM_PERF_RECORD_SCHEDSTAT_CPU)
		domain = KSYM_SCHEDSTAT_OF_CPU;
	KSYM_TRY(add_reading(stats, cpu, domain, jiffies, &line));
	for (size_t i = 0; i < ksym_schedstat_field_count(stats->version, domain); i++)
		line->values[line->readings - 1][i] = ksym_schedstat_is_wide(domain, i)
							      ? ksym_cursor_u64(&in)
							      : ksym_cursor_u32(&in);
	return in.failed ? ksym_error_new("a record of the scheduler's counters is damaged") : NULL;
}

static struct ksym_error *decode_domains(struct ksym_schedstat *stats, struct ksym_cursor in)
{
	bool has_names = ksym_cursor_u32(&in) >= VERSION_WITH_NAMES;

	ksym_cursor_u32(&in);
	while (in.left && !in.failed) {
		uint32_t cpu = ksym_cursor_u32(&in);

		for (uint32_t count = ksym_cursor_u32(&in); count && !in.failed; count--) {
			int32_t domain = (int32_t)ksym_cursor_u32(&in);
			struct ksym_schedstat_line *line =
				ksym_map_get(&stats->by_place, key_of(cpu, domain));
			const char *name = has_names ? ksym_perf_cursor_string(&in) : NULL, *cpus;

			ksym_perf_cursor_string(&in);
			cpus = ksym_perf_cursor_string(&in);
			if (!line || in.failed)
				continue;
			line->name = name ? ksym_arena_strdup(&stats->arena, name) : NULL;
			line->cpus = ksym_arena_strdup(&stats->arena, cpus);
			KSYM_TRY_ALLOC(line->cpus && (line->name || !name));
		}
	}
	return NULL;
}

struct ksym_error *ksym_schedstat_read(struct ksym_schedstat *stats,
				       struct ksym_perf_reader *reader)
{
	const struct ksym_perf_header *header = ksym_perf_reader_header(reader);

	for (;;) {
		KSYM_AUTO(ksym_perf_chunk_release) struct ksym_perf_chunk chunk = { 0 };
		struct ksym_perf_record record;
		struct ksym_error *err = NULL;

		KSYM_TRY(ksym_perf_reader_next(reader, 0, &chunk));
		if (!chunk.size)
			break;
		for (size_t at = 0; at < chunk.size && !err; at += record.size) {
			record = ksym_perf_record_at(chunk.data + at, header->swap);
			if (record.type == KSYM_PERF_RECORD_SCHEDSTAT_CPU ||
			    record.type == KSYM_PERF_RECORD_SCHEDSTAT_DOMAIN)
				err = decode_line(stats, &record, header->swap);
		}
		if (err)
			return ksym_error_wrap(err, "%s", ksym_perf_reader_name(reader));
	}
	if (!stats->lines.len)
		return ksym_error_new(
			"%s: has no counters of the scheduler; 'ksym sched stats record' records them",
			ksym_perf_reader_name(reader));
	return decode_domains(stats,
			      ksym_perf_feature_cursor(header, KSYM_PERF_FEATURE_CPU_DOMAIN_INFO));
}

void ksym_schedstat_free(struct ksym_schedstat *stats)
{
	ksym_vec_free(&stats->lines);
	ksym_map_free(&stats->by_place);
	ksym_arena_free(&stats->arena);
}
