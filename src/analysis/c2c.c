// SPDX-License-Identifier: MIT
/*
 * A first replay finds the contended lines. The second keeps every access to those alone, so that
 * memory does not grow with the number of distinct addresses.
 */
#include "analysis/c2c.h"

#include "perfdata/data_source.h"
#include "table/data_keys.h"
#include "table/memory_keys.h"

enum {
	INDEX = KSYM_C2C_SUMS,
	ADDRESS,
	OFFSET,
	SHARING,
	CONTENTS,
	CELLS,

	SHOWN_SHARE = 1000, /* as in perf, a line needs one in this many of all HITMs */
};

static const char *const sharing_names[] = { "unknown", "false", "true", "both" };

#define SUM(name, title)                               \
	{                                              \
		name, title, KSYM_TYPE_COUNT, KSYM_SUM \
	}

static const struct ksym_column columns[CELLS + 1] = {
	[KSYM_C2C_LOADS] = SUM("loads", "Loads"),
	[KSYM_C2C_STORES] = SUM("stores", "Stores"),
	[KSYM_C2C_HITM] = SUM("tot_hitm", "HITM"),
	[KSYM_C2C_LOCAL_HITM] = SUM("lcl_hitm", "LclHitm"),
	[KSYM_C2C_REMOTE_HITM] = SUM("rmt_hitm", "RmtHitm"),
	[KSYM_C2C_PEER] = SUM("tot_peer", "Peer"),
	[KSYM_C2C_LOCAL_PEER] = SUM("lcl_peer", "LclPeer"),
	[KSYM_C2C_REMOTE_PEER] = SUM("rmt_peer", "RmtPeer"),
	[KSYM_C2C_LOCKED] = SUM("atomic", "Locked"),
	[KSYM_C2C_FILL_BUFFER] = SUM("ld_fbhit", "FB"),
	[KSYM_C2C_L1] = SUM("ld_l1hit", "L1"),
	[KSYM_C2C_L2] = SUM("ld_l2hit", "L2"),
	[KSYM_C2C_LLC] = SUM("ld_lclhit", "LclHit"),
	[KSYM_C2C_REMOTE_HIT] = SUM("ld_rmthit", "RmtHit"),
	[KSYM_C2C_LOCAL_DRAM] = SUM("dram_lcl", "LclDram"),
	[KSYM_C2C_REMOTE_DRAM] = SUM("dram_rmt", "RmtDram"),
	[KSYM_C2C_STORE_L1_HIT] = SUM("st_l1hit", "StL1Hit"),
	[KSYM_C2C_STORE_L1_MISS] = SUM("st_l1miss", "StL1Miss"),
	[KSYM_C2C_STORE_NO_LEVEL] = SUM("st_na", "StN/A"),
	[KSYM_C2C_LOAD_CYCLES] = SUM("load_cycles", "Load cycles"),
	[KSYM_C2C_CONTENDED_CYCLES] = SUM("contended_cycles", "Contended cycles"),
	[INDEX] = { "index", "Index", .flags = KSYM_COLUMN_RIGHT_ALIGNED },
	[ADDRESS] = { "cacheline", "Cacheline", KSYM_TYPE_ADDRESS,
		      .flags = KSYM_COLUMN_RIGHT_ALIGNED },
	[OFFSET] = { "offset_in_line", "Offset", KSYM_TYPE_ADDRESS,
		     .flags = KSYM_COLUMN_RIGHT_ALIGNED },
	[SHARING] = { "sharing", "Sharing", .names = sharing_names },
	[CONTENTS] = { "contents", "Members", KSYM_TYPE_STRING },
};

#define HITM_COLUMNS "tot_hitm,lcl_hitm,rmt_hitm,loads,stores"
#define PEER_COLUMNS "tot_peer,lcl_peer,rmt_peer,loads,stores"
#define LINE_COLUMNS                                                                          \
	"index,cacheline,sharing,contents,atomic,st_l1hit,st_l1miss,st_na,ld_fbhit,ld_l1hit," \
	"ld_l2hit,ld_lclhit,ld_rmthit,dram_lcl,dram_rmt"

static bool is_contended(const struct ksym_c2c_counts *counts)
{
	return counts->of[KSYM_C2C_HITM] || counts->of[KSYM_C2C_PEER];
}

static bool is_access(const struct ksym_sample *sample, const struct ksym_c2c_counts *counts)
{
	return sample->fields.addr && !counts->of[KSYM_C2C_OTHER];
}

static void add_counts(uint64_t *sum, const uint64_t *more, size_t count)
{
	for (size_t i = 0; i < count; i++)
		sum[i] += more[i];
}

static struct ksym_error *note_map(void *c2c, struct ksym_worker *worker KSYM_UNUSED,
				   const struct ksym_perf_sideband *record,
				   const char *comm KSYM_UNUSED)
{
	return ksym_shared_memory_add(&((struct ksym_c2c *)c2c)->shared, record);
}

static struct ksym_error *note_candidate(void *context, struct ksym_worker *worker,
					 const struct ksym_sample *sample)
{
	struct ksym_c2c *c2c = context;
	struct ksym_c2c_counts counts;
	struct ksym_shared_place shared;

	ksym_c2c_classify(&sample->fields, &counts);
	if (!is_access(sample, &counts) ||
	    !(is_contended(&counts) || (c2c->show_all && counts.of[KSYM_C2C_STORES])))
		return NULL;
	KSYM_TRY(ksym_shared_memory_find(&c2c->shared, worker, sample, &shared));
	KSYM_TRY_ALLOC(ksym_map_put(&c2c->candidates, sample->fields.addr / c2c->line_size, c2c) &&
		       ksym_map_put(&c2c->candidates, shared.offset / c2c->line_size, c2c));
	return NULL;
}

static struct ksym_error *prepare(struct ksym_analysis_run *run)
{
	const struct ksym_perf_header *header = ksym_replay_header(run->replay);
	struct ksym_c2c *c2c = run->state;
	const struct ksym_visitor first = { KSYM_ORDER_SERIAL, .context = c2c,
					    .sample = note_candidate, .sideband = note_map };

	if (c2c->line_size)
		return NULL;
	KSYM_TRY(ksym_check_memory_fields(header, ksym_replay_path(run->replay),
					  PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC, "c2c",
					  "ksym c2c record"));
	c2c->line_size = ksym_cache_line_size(header) << c2c->double_line;
	/* Arm's CPUs report no HITMs. */
	if (!c2c->display)
		c2c->display = ksym_streq(header->machine ?: "", "aarch64") ? KSYM_C2C_PEER
									    : KSYM_C2C_HITM;
	c2c->analysis.aggregates = c2c->display == KSYM_C2C_PEER ? PEER_COLUMNS : HITM_COLUMNS;

	/* Loads and stores may be different events. All rows go to the first with addresses. */
	for (size_t i = header->events.len; i--;) {
		if (header->events.at[i]->attr.sample_type & PERF_SAMPLE_DATA_SRC)
			run->requests[KSYM_C2C_LINES].event = header->events.at[i];
	}
	run->requests[KSYM_C2C_ACCESSES].event = run->requests[KSYM_C2C_LINES].event;
	return ksym_replay_run(run->replay, &first);
}

/* Sets the identity of the sample's line. `*wanted` is false if it cannot be a contended one. */
static struct ksym_error *identify_line(struct ksym_c2c *c2c, struct ksym_worker *worker,
					const struct ksym_sample *sample,
					struct ksym_c2c_line *line, bool *wanted)
{
	struct ksym_shared_place shared;
	struct ksym_data_result data;

	KSYM_TRY(ksym_shared_memory_find(&c2c->shared, worker, sample, &shared));
	line->segment = shared.segment;
	line->place = (shared.segment ? shared.offset : sample->fields.addr) / c2c->line_size;
	line->pid = shared.segment ? -1 : sample->fields.pid;
	line->address = sample->fields.addr & -(uint64_t)c2c->line_size;
	*wanted = ksym_map_get(&c2c->candidates, line->place);
	if (!*wanted || shared.segment)
		return NULL;

	KSYM_TRY(ksym_worker_name_data(worker, sample, sample->fields.addr, &data));
	if (ksym_data_mode(&data, sample) == KSYM_MODE_KERNEL) {
		line->pid = -1;
		line->by_cpu = sample->fields.cpu >= 0;
	}
	return NULL;
}

/* Gives NULL when memory is short. */
static struct ksym_c2c_line *intern_line(struct ksym_analysis_run *run,
					 const struct ksym_c2c_line *key)
{
	uint64_t hash = ksym_hash_mix(ksym_hash_mix(key->place, (uintptr_t)key->segment),
				      (uint32_t)key->pid);
	struct ksym_c2c *c2c = run->state;
	struct ksym_c2c_line *line;

	ksym_index_for_each(line, &c2c->line_index, hash) {
		if (line->place == key->place && line->segment == key->segment &&
		    line->pid == key->pid)
			return line;
	}
	line = ksym_arena_copy(&c2c->arena, key, sizeof(*key));
	if (!line || !ksym_vec_push(&c2c->lines, line))
		return NULL;
	return ksym_index_add(&c2c->line_index, hash, line) ? line : NULL;
}

struct indexed_access {
	struct ksym_c2c_access access;
	const struct ksym_c2c_line *line;
};

/* Gives NULL when memory is short. */
static struct ksym_c2c_access *intern_access(struct ksym_analysis_run *run,
					     struct ksym_c2c_line *line,
					     const struct ksym_c2c_access *key)
{
	uint64_t hash = ksym_hash_mix(ksym_hash_mix((uintptr_t)line, (uintptr_t)key->stack),
				      (uint64_t)key->offset << 32 | (uint32_t)key->party);
	struct ksym_c2c *c2c = run->state;
	struct indexed_access *known;

	ksym_index_for_each(known, &c2c->access_index, hash) {
		if (known->line == line && known->access.stack == key->stack &&
		    known->access.offset == key->offset && known->access.party == key->party &&
		    known->access.member == key->member)
			return &known->access;
	}
	known = ksym_arena_copy(&c2c->arena, &(struct indexed_access){ *key, line },
				sizeof(*known));
	if (!known || !ksym_vec_push(&line->accesses, &known->access))
		return NULL;
	return ksym_index_add(&c2c->access_index, hash, known) ? &known->access : NULL;
}

static struct ksym_error *name_member(struct ksym_analysis_run *run, struct ksym_worker *worker,
				      const struct ksym_sample *sample,
				      struct ksym_c2c_access *access)
{
	struct ksym_c2c *c2c = run->state;
	struct ksym_data_result data;

	KSYM_TRY(ksym_worker_name_data(worker, sample, sample->fields.addr, &data));
	if (!data.symbol)
		return NULL;
	KSYM_TRY(ksym_data_add_member(&data));
	c2c->text.len = 0;
	ksym_data_put_member(&c2c->text, &data, ksym_replay_symbol_opts(run->replay)->demangle);
	access->variable = (int64_t)(access->offset - data.offset);
	access->member =
		ksym_strings_intern(&c2c->names, ksym_buf_string(&c2c->text), c2c->text.len);
	KSYM_TRY_ALLOC(access->member && !c2c->text.failed);
	return NULL;
}

static struct ksym_error *add_access(struct ksym_analysis_run *run, struct ksym_worker *worker,
				     const struct ksym_sample *sample, struct ksym_c2c_line *line,
				     const struct ksym_c2c_counts *counts)
{
	struct ksym_c2c *c2c = run->state;
	struct ksym_sample row = *sample;
	struct ksym_c2c_access *access, key = {
		.offset = sample->fields.addr % c2c->line_size,
		.party = line->by_cpu ? sample->fields.cpu : sample->fields.tid,
	};

	row.fields.event = run->requests[KSYM_C2C_LINES].event;
	KSYM_TRY(ksym_stack_counter_save(run->counter, worker, &row, &key.stack));
	KSYM_TRY(name_member(run, worker, sample, &key));
	KSYM_TRY_ALLOC(access = intern_access(run, line, &key));

	access->samples++;
	/* An atomic update may be sampled as a load alone. */
	access->writes |= counts->of[KSYM_C2C_LOCKED] ||
			  ksym_data_source_decode(sample->fields.data_src).op & PERF_MEM_OP_STORE;
	add_counts(access->sums, counts->of, KSYM_C2C_SUMS);
	add_counts(line->counts.of, counts->of, KSYM_C2C_COUNTS);
	return NULL;
}

static struct ksym_error *take_sample(struct ksym_analysis_run *run, struct ksym_worker *worker,
				      const struct ksym_sample *sample)
{
	struct ksym_c2c *c2c = run->state;
	struct ksym_c2c_line key = { 0 }, *line;
	struct ksym_c2c_counts counts;
	bool wanted;

	if (!(sample->fields.event->attr.sample_type & PERF_SAMPLE_DATA_SRC))
		return NULL;
	KSYM_TRY(ksym_analysis_wants(run, sample, &wanted));
	if (!wanted)
		return NULL;
	ksym_c2c_classify(&sample->fields, &counts);
	counts.of[KSYM_C2C_CONTENDED_CYCLES] = counts.of[c2c->display] ? sample->fields.weight : 0;
	add_counts(c2c->totals.of, counts.of, KSYM_C2C_COUNTS);
	if (!is_access(sample, &counts))
		return NULL;

	KSYM_TRY(identify_line(c2c, worker, sample, &key, &wanted));
	if (!wanted)
		return NULL;
	KSYM_TRY_ALLOC(line = intern_line(run, &key));
	return add_access(run, worker, sample, line, &counts);
}

static int compare_lines(const void *left, const void *right, void *context)
{
	const struct ksym_c2c_line *a = *(struct ksym_c2c_line *const *)left;
	const struct ksym_c2c_line *b = *(struct ksym_c2c_line *const *)right;
	const struct ksym_c2c *c2c = context;

	return KSYM_COMPARE(b->counts.of[c2c->display], a->counts.of[c2c->display]) ?:
	       KSYM_COMPARE(b->counts.of[KSYM_C2C_STORES], a->counts.of[KSYM_C2C_STORES]) ?:
	       KSYM_COMPARE(a->address, b->address) ?: KSYM_COMPARE(a->pid, b->pid);
}

static bool is_shown(const struct ksym_c2c *c2c, const struct ksym_c2c_line *line)
{
	uint64_t count = line->counts.of[c2c->display];

	if (c2c->totals_only)
		return false;
	if (c2c->show_all)
		return count || line->counts.of[KSYM_C2C_STORES];
	return count && count * SHOWN_SHARE >= c2c->totals.of[c2c->display];
}

static struct ksym_error *add_rows(struct ksym_analysis_run *run, size_t index)
{
	struct ksym_c2c *c2c = run->state;
	struct ksym_c2c_line *line = c2c->lines.at[index];
	union ksym_cell cells[CELLS];

	KSYM_TRY(ksym_c2c_find_sharing(line));
	c2c->text.len = 0;
	ksym_vec_for_each(member, &line->members) {
		if (member->name)
			ksym_buf_printf(&c2c->text, "%s%s", c2c->text.len ? ", " : "",
					member->name);
	}
	cells[INDEX].number = index;
	cells[ADDRESS].number = line->address;
	cells[SHARING].number = line->sharing;
	cells[CONTENTS].text = ksym_buf_string(&c2c->text);
	KSYM_TRY_ALLOC(!c2c->text.failed);

	ksym_vec_for_each(each, &line->accesses) {
		const struct ksym_c2c_access *access = *each;
		struct ksym_count count = { access->samples, access->sums[c2c->display] };

		for (size_t i = 0; i < KSYM_C2C_SUMS; i++)
			cells[i].number = access->sums[i];
		cells[OFFSET].number = access->offset;
		KSYM_TRY(ksym_stack_counter_add_stack(run->counter, access->stack, count, cells));
	}
	return NULL;
}

/* The HITMs of a line without rows are still part of what the percentages are of. */
static struct ksym_error *skip_line(struct ksym_analysis_run *run, const struct ksym_c2c_line *line)
{
	const struct ksym_perf_sample sample = { run->requests[KSYM_C2C_LINES].event, .period = 1 };
	const struct ksym_c2c *c2c = run->state;
	struct ksym_worker worker = { 0 };

	for (uint64_t i = 0; i < line->counts.of[c2c->display]; i++)
		KSYM_TRY(ksym_stack_counter_skip(run->counter, &worker, &sample, NULL));
	return NULL;
}

static struct ksym_error *finish(struct ksym_analysis_run *run)
{
	struct ksym_c2c *c2c = run->state;

	if (c2c->lines.len)
		qsort_r(c2c->lines.at, c2c->lines.len, sizeof(c2c->lines.at[0]), compare_lines,
			c2c);
	ksym_vec_for_each(each, &c2c->lines) {
		const struct ksym_c2c_line *line = *each;

		if (is_contended(&line->counts)) {
			c2c->contended_count++;
			add_counts(c2c->contended_totals.of, line->counts.of, KSYM_C2C_COUNTS);
		}
		/* Their order puts the lines that are shown first. */
		KSYM_TRY(is_shown(c2c, line) ? add_rows(run, c2c->shown_count++)
					     : skip_line(run, line));
	}
	return NULL;
}

/* The keys of the table of accesses, for the words of --coalesce. */
static struct ksym_error *choose_access_columns(struct ksym_c2c *c2c)
{
	static const char *const words[] = { "pid", "tid", "cpu", "iaddr", "dso" };
	bool has[ARRAY_SIZE(words)] = { 0 };

	for (const char *word = c2c->coalesce ?: "iaddr"; *word; word += *word == ',') {
		size_t len = strcspn(word, ","), i = 0;

		while (i < ARRAY_SIZE(words) &&
		       (strlen(words[i]) != len || strncmp(words[i], word, len) != 0))
			i++;
		if (i == ARRAY_SIZE(words))
			return ksym_error_new(
				"--coalesce: '%.*s' is not pid, tid, cpu, iaddr or dso", (int)len,
				word);
		has[i] = true;
		word += len;
	}
	snprintf(c2c->access_columns, sizeof(c2c->access_columns),
		 "index,offset_in_line,member%s%s%s%s%s%s,atomic,load_cycles,contended_cycles",
		 has[0] ? ",tgid" : "", has[1] ? ",pid" : "", has[2] ? ",cpu" : "",
		 has[3] ? ",symoff" : "", has[3] || has[4] ? ",dso" : "",
		 has[3] && !c2c->no_source ? ",srcline" : "");
	return NULL;
}

struct ksym_error *ksym_c2c_init(struct ksym_c2c *c2c, struct ksym_analysis_run *run)
{
	c2c->analysis = (struct ksym_analysis){
		.columns = columns,
		.ties = "index,offset_in_line",
		.tables = { [KSYM_C2C_LINES] = { "lines", LINE_COLUMNS },
			    [KSYM_C2C_ACCESSES] = { "accesses", c2c->access_columns } },
		.order = KSYM_ORDER_SERIAL,
		.prepare = prepare,
		.sample = take_sample,
		.finish = finish,
	};
	run->analysis = &c2c->analysis;
	run->state = c2c;
	run->requests[KSYM_C2C_LINES] = run->requests[KSYM_C2C_ACCESSES] =
		(struct ksym_table_request){ .wanted = true, .max_rows = SIZE_MAX };
	return choose_access_columns(c2c);
}

void ksym_c2c_free(struct ksym_c2c *c2c)
{
	ksym_vec_for_each(line, &c2c->lines) {
		ksym_vec_free(&(*line)->accesses);
		ksym_vec_free(&(*line)->members);
	}
	ksym_vec_free(&c2c->lines);
	ksym_arena_free(&c2c->arena);
	ksym_map_free(&c2c->candidates);
	ksym_shared_memory_free(&c2c->shared);
	ksym_strings_free(&c2c->names);
	ksym_index_free(&c2c->line_index);
	ksym_index_free(&c2c->access_index);
	ksym_buf_free(&c2c->text);
}
