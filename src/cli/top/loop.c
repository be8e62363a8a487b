// SPDX-License-Identifier: MIT
#include "cli/top/loop.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>

#include "analysis/live.h"
#include "cli/terminal.h"
#include "output/browser/browser.h"
#include "output/browser/screen.h"

#define NSEC_PER_MS (KSYM_NSEC_PER_SEC / 1000)
/* The browser's first update comes sooner than the others. */
#define FIRST_DELAY_NS (KSYM_NSEC_PER_SEC / 2)

enum {
	LONGEST_WAIT_MS = 250, /* a signal that comes just before poll() does not interrupt it */
	USUAL_ENTRIES = 20,
	LINES_BESIDE_TABLES = 2, /* the status, and the cursor's */
};

struct loop {
	struct top_loop_args *args;
	int input;
	struct ksym_live live;
	struct ksym_browser_opts opts;
	struct ksym_browser *browser; /* NULL for text */
	bool clears_screen, has_quit;
	uint64_t updated_at, due, samples_before;
};

static volatile sig_atomic_t interrupted;

static void note_interrupt(int number KSYM_UNUSED)
{
	interrupted = true;
}

static struct ksym_error *count_skipped(void *context, struct ksym_worker *worker,
					const struct ksym_perf_sample *sample)
{
	const struct loop *loop = context;

	return ksym_stack_counter_skip(loop->live.counter, worker, sample, NULL);
}

static struct ksym_error *count_sample(void *context, struct ksym_worker *worker,
				       const struct ksym_sample *sample)
{
	const struct loop *loop = context;
	const struct ksym_browser_live *choices = &loop->args->live;
	enum ksym_mode mode = sample->leaf->mode;
	bool is_user = mode == KSYM_MODE_USER || mode == KSYM_MODE_GUEST_USER;

	if (is_user ? choices->hide_user : choices->hide_kernel)
		return NULL;
	return ksym_stack_counter_add(loop->live.counter, worker, sample, NULL);
}

/* How many lines of the terminal each table may use, or SIZE_MAX. */
static size_t lines_for_table(const struct loop *loop)
{
	struct winsize size;

	if (loop->args->entries || ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) ||
	    size.ws_row <= LINES_BESIDE_TABLES)
		return SIZE_MAX;
	return (size_t)(size.ws_row - LINES_BESIDE_TABLES) / loop->opts.tables.len;
}

static struct ksym_error *write_lines(void *context, const char *text, size_t size)
{
	size_t *lines_left = context, taken = 0;

	while (taken < size && *lines_left)
		*lines_left -= text[taken++] == '\n';
	return stdout_write(NULL, text, taken);
}

static struct ksym_error *print_table(const struct loop *loop, const struct ksym_table *table)
{
	KSYM_AUTO(ksym_rows_freep) struct ksym_rows *rows = NULL;
	size_t lines = lines_for_table(loop);

	KSYM_TRY(ksym_rows_new(loop->live.profile, table->view, table->events, NULL, &rows));
	return ksym_table_print(rows,
				loop->args->entries
					?: lines == SIZE_MAX ? USUAL_ENTRIES
							     : lines,
				loop->opts.style, &(struct ksym_text_sink){ write_lines, &lines });
}

static struct ksym_error *print_update(const struct loop *loop)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };
	bool has_losses;

	ksym_buf_printf(&text, "%s# ksym top: %" PRIu64 " samples/s; ",
			loop->clears_screen ? "\033[H\033[2J" : "", loop->args->live.rate);
	KSYM_TRY(ksym_status_put(loop->live.replay, &text, &has_losses));
	ksym_buf_putc(&text, '\n');
	KSYM_TRY(stdout_drain(&text));
	ksym_vec_for_each(table, &loop->opts.tables)
		KSYM_TRY(print_table(loop, table));
	return NULL;
}

static struct ksym_error *update(struct loop *loop)
{
	struct ksym_browser_live *choices = &loop->args->live;
	uint64_t now = ksym_now_ns(), samples = ksym_replay_totals(loop->live.replay).samples;
	enum ksym_live_step step = choices->zeroing ? KSYM_LIVE_ZERO : KSYM_LIVE_DECAY;

	choices->rate = (samples - loop->samples_before) * 1000 /
			KSYM_MAX((now - loop->updated_at) / NSEC_PER_MS, UINT64_C(1));
	loop->samples_before = samples;
	loop->updated_at = now;

	KSYM_TRY(ksym_live_update(&loop->live, choices->paused ? KSYM_LIVE_HOLD : step));
	KSYM_TRY(loop->browser ? ksym_browser_show(loop->browser, loop->live.profile)
			       : print_update(loop));
	loop->due = ksym_now_ns() + (uint64_t)(loop->args->delay * KSYM_NSEC_PER_SEC);
	return NULL;
}

static struct ksym_error *wait_once(struct loop *loop, enum ksym_browser_wakeup *wakeup)
{
	uint64_t left = loop->due - KSYM_MIN(loop->due, ksym_now_ns());
	int timeout = (int)KSYM_MIN(left / NSEC_PER_MS + 1, (uint64_t)LONGEST_WAIT_MS);
	struct pollfd input = { loop->input, POLLIN };

	if (loop->browser)
		return ksym_browser_step(loop->browser, loop->input, timeout, wakeup);
	*wakeup = poll(&input, 1, timeout) > 0 ? KSYM_BROWSER_INPUT : KSYM_BROWSER_NOTHING;
	if (interrupted)
		*wakeup = KSYM_BROWSER_QUIT;
	return NULL;
}

static struct ksym_error *wait_for_samples(void *context)
{
	enum ksym_browser_wakeup wakeup = KSYM_BROWSER_NOTHING;
	struct loop *loop = context;
	size_t frame_count;

	/* Name them now: a container's files can be reached only while its process runs. */
	KSYM_TRY(ksym_replay_name_frames(loop->live.replay, &frame_count));
	while (wakeup == KSYM_BROWSER_NOTHING) {
		if (ksym_now_ns() >= loop->due)
			KSYM_TRY(update(loop));
		KSYM_TRY(wait_once(loop, &wakeup));
	}
	loop->has_quit = wakeup == KSYM_BROWSER_QUIT;
	return loop->has_quit ? ksym_error_coded(ECANCELED, "the user has quit") : NULL;
}

static struct ksym_error *list_tables(struct loop *loop)
{
	const struct ksym_perf_header *header = ksym_replay_header(loop->live.replay);
	struct ksym_tables *tables = &loop->opts.tables;
	size_t kept = 0;

	KSYM_TRY(table_args_tables(&loop->args->table, loop->live.replay, tables));
	ksym_vec_for_each(table, tables) {
		table->max_rows = loop->args->entries ?: SIZE_MAX;
		if (!kept || !ksym_perf_event_is_dummy(header->events.at[table->events.first]))
			tables->at[kept++] = *table;
	}
	tables->len = kept;
	return NULL;
}

static struct ksym_error *start(struct loop *loop)
{
	struct top_loop_args *args = loop->args;
	struct sigaction action = { .sa_handler = note_interrupt, .sa_flags = SA_RESETHAND };

	args->table.style.brief = true;
	args->table.view.details |= args->tui ? KSYM_BY_THREAD : 0;
	KSYM_TRY(ksym_live_init(&loop->live, args->session.replay, &args->counting));
	browse_opts_complete(&loop->opts, &args->session);
	loop->opts.style = &args->table.style;
	KSYM_TRY(list_tables(loop));
	loop->updated_at = ksym_now_ns();
	loop->due = loop->updated_at + (uint64_t)(args->delay * KSYM_NSEC_PER_SEC);

	if (!args->tui) {
		loop->clears_screen = ksym_screen_is_possible();
		sigaction(SIGINT, &action, NULL);
		sigaction(SIGTERM, &action, NULL);
		return NULL;
	}
	loop->due = KSYM_MIN(loop->due, loop->updated_at + FIRST_DELAY_NS);
	loop->opts.title = "ksym top";
	loop->opts.annotate = args->annotate;
	loop->opts.live = &args->live;
	KSYM_TRY(ksym_browser_new(&loop->opts, &loop->browser));
	return ksym_browser_show(loop->browser, loop->live.profile);
}

static void free_loop(struct loop *loop)
{
	ksym_browser_free(loop->browser);
	ksym_vec_free(&loop->opts.tables);
	ksym_live_free(&loop->live);
}

struct ksym_error *top_loop_run(struct top_loop_args *args, int input)
{
	KSYM_AUTO(free_loop) struct loop loop = { args, input };
	KSYM_AUTO(ksym_error_freep) struct ksym_error *err = NULL;
	const struct ksym_visitor visitor = {
		.order = KSYM_ORDER_ANY,
		.filter = args->counting.filter,
		.max_depth = args->counting.max_depth,
		.context = &loop,
		.sample = count_sample,
		.skipped = count_skipped,
		.wait = wait_for_samples,
	};

	KSYM_TRY(start(&loop));
	err = ksym_replay_run(args->session.replay, &visitor);
	if (loop.has_quit)
		return NULL;
	if (err)
		return KSYM_TAKE(err);

	args->live.ended = true;
	KSYM_TRY(update(&loop));
	return loop.browser ? ksym_browser_run(loop.browser) : NULL;
}
