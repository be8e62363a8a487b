// SPDX-License-Identifier: MIT
#include "output/sched_map.h"

#include <inttypes.h>

#include "base/escape.h"
#include "output/sched.h"

struct ksym_mapped_thread {
	char label[16];	  /* A0 to Z0, A1 and so on; "." for the idle task */
	const char *comm; /* as it was last announced */
};

/* Gives NULL when memory is short. */
static struct ksym_mapped_thread *find_thread(struct ksym_sched_map *map, int32_t tid)
{
	struct ksym_mapped_thread *thread = ksym_map_get(&map->threads, (uint32_t)tid);

	if (thread)
		return thread;
	thread = ksym_arena_alloc(&map->arena, sizeof(*thread));
	if (!thread || !ksym_map_put(&map->threads, (uint32_t)tid, thread))
		return NULL;
	if (tid)
		snprintf(thread->label, sizeof(thread->label), "%c%u", 'A' + map->named % 26,
			 map->named / 26);
	else
		thread->label[0] = '.';
	map->named += tid != 0;
	return thread;
}

void ksym_sched_map_put_line(const struct ksym_analysis_run *run,
			     const struct ksym_sched_line *line, struct ksym_buf *out)
{
	struct ksym_sched_map *map = container_of(run->state, struct ksym_sched_map, sched);
	struct ksym_mapped_thread *next = line->other ? find_thread(map, line->other->tid) : NULL;

	out->failed |= line->other && !next;
	while (!out->failed && map->running.len < map->sched.cpu_count)
		out->failed = !ksym_vec_push(&map->running, NULL);
	if ((size_t)line->cpu < map->running.len)
		map->running.at[line->cpu] = next;

	ksym_buf_puts(out, "  ");
	for (size_t cpu = 0; cpu < map->running.len; cpu++) {
		const struct ksym_mapped_thread *thread = map->running.at[cpu];
		bool is_here = cpu == (size_t)line->cpu;

		if (ksym_intervals_want(&run->matcher.cpus, cpu))
			ksym_buf_printf(out, "%c%-3s", is_here ? '*' : ' ',
					thread	  ? thread->label
					: is_here ? "?"
						  : "");
	}
	ksym_sched_put_time(out, line->time, 14);
	ksym_buf_puts(out, " secs ");
	if (line->kind == KSYM_SCHED_LOSS) {
		ksym_buf_printf(out, "lost %" PRIu64 " events", line->lost);
	} else if (next && (!next->comm || !ksym_streq(next->comm, line->other->comm))) {
		next->comm = line->other->comm;
		ksym_buf_printf_printable(out, "%-2s => %s:%d", next->label, next->comm,
					  line->other->tid);
	}
	ksym_buf_putc(out, '\n');
}

void ksym_sched_map_free(struct ksym_sched_map *map)
{
	ksym_sched_free(&map->sched);
	ksym_map_free(&map->threads);
	ksym_vec_free(&map->running);
	ksym_arena_free(&map->arena);
}
