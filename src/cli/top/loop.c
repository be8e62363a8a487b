// SPDX-License-Identifier: MIT
#include "cli/top/loop.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>

#include "analysis/live.h"
#include "cli/terminal.h"
#include "output/browser/screen.h"
#include "output/status.h"

#define NSEC_PER_MS (KSYM_NSEC_PER_SEC / 1000)
/* The first picture does not wait for a whole delay. */
#define FIRST_DELAY_NS (KSYM_NSEC_PER_SEC / 2)

enum {
	LONGEST_WAIT_MS = 250, /* as a signal just before a wait does not interrupt it */
	USUAL_ENTRIES = 20,
	LINES_BESIDE_TABLES = 2, /* the status, and the cursor's */
};

struct watch {
	struct watch_args *args;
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
	const struct watch *watch = context;

	return ksym_stack_counter_skip(watch->live.counter, worker, sample);
}

static struct ksym_error *count_sample(void *context, struct ksym_worker *worker,
				       const struct ksym_sample *sample)
{
	const struct watch *watch = context;
	const struct ksym_browser_live *choices = &watch->args->live;
	enum ksym_mode mode = sample->leaf->mode;
	bool is_user = mode == KSYM_MODE_USER || mode == KSYM_MODE_GUEST_USER;

	if (is_user ? choices->hide_user : choices->hide_kernel)
		return NULL;
	return ksym_stack_counter_add(watch->live.counter, worker, sample);
}

/* Each event's share of a screen that is not to scroll, or SIZE_MAX. */
static size_t lines_for_table(const struct watch *watch)
{
	struct winsize size;

	if (watch->args->entries || ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) ||
	    size.ws_row <= LINES_BESIDE_TABLES)
		return SIZE_MAX;
	return (size_t)(size.ws_row - LINES_BESIDE_TABLES) / watch->opts.events.len;
}

static struct ksym_error *write_lines(void *context, const char *text, size_t size)
{
	size_t *lines_left = context, taken = 0;

	while (taken < size && *lines_left)
		*lines_left -= text[taken++] == '\n';
	return stdout_write(NULL, text, taken);
}

static struct ksym_error *print_table(const struct watch *watch, struct ksym_event_range events)
{
	const struct table_args *table = &watch->args->table;
	KSYM_AUTO(ksym_rows_freep) struct ksym_rows *rows = NULL;
	struct ksym_table_style style = table->style;
	size_t lines = lines_for_table(watch);

	KSYM_TRY(ksym_rows_new(watch->live.profile, &table->view, events, NULL, &rows));
	style.max_rows = lines == SIZE_MAX ? USUAL_ENTRIES : lines;
	if (watch->args->entries)
		style.max_rows = watch->args->entries;
	style.brief = true;
	return ksym_table_print(rows, &style, &(struct ksym_text_sink){ write_lines, &lines });
}

static struct ksym_error *print_picture(const struct watch *watch)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };
	bool has_losses;

	ksym_buf_printf(&text, "%s# ksym top: %" PRIu64 " samples/s; ",
			watch->clears_screen ? "\033[H\033[2J" : "", watch->args->live.rate);
	KSYM_TRY(ksym_status_put(watch->live.replay, &text, &has_losses));
	ksym_buf_putc(&text, '\n');
	KSYM_TRY(stdout_drain(&text));
	ksym_vec_for_each(events, &watch->opts.events)
		KSYM_TRY(print_table(watch, *events));
	return NULL;
}

static struct ksym_error *update(struct watch *watch)
{
	struct ksym_browser_live *choices = &watch->args->live;
	uint64_t now = ksym_now_ns(), samples = ksym_replay_totals(watch->live.replay).samples;
	enum ksym_live_step step = choices->zeroing ? KSYM_LIVE_ZERO : KSYM_LIVE_FADE;

	choices->rate = (samples - watch->samples_before) * 1000 /
			KSYM_MAX((now - watch->updated_at) / NSEC_PER_MS, UINT64_C(1));
	watch->samples_before = samples;
	watch->updated_at = now;

	KSYM_TRY(ksym_live_update(&watch->live, choices->paused ? KSYM_LIVE_HOLD : step));
	KSYM_TRY(watch->browser ? ksym_browser_show(watch->browser, watch->live.profile)
				: print_picture(watch));
	watch->due = ksym_now_ns() + (uint64_t)(watch->args->delay * KSYM_NSEC_PER_SEC);
	return NULL;
}

static struct ksym_error *wait_once(struct watch *watch, enum ksym_browser_news *news)
{
	uint64_t left = watch->due - KSYM_MIN(watch->due, ksym_now_ns());
	int timeout = (int)KSYM_MIN(left / NSEC_PER_MS + 1, (uint64_t)LONGEST_WAIT_MS);
	struct pollfd input = { watch->input, POLLIN };

	if (watch->browser)
		return ksym_browser_step(watch->browser, watch->input, timeout, news);
	*news = poll(&input, 1, timeout) > 0 ? KSYM_BROWSER_INPUT : KSYM_BROWSER_NOTHING;
	if (interrupted)
		*news = KSYM_BROWSER_QUIT;
	return NULL;
}

static struct ksym_error *wait_for_samples(void *context)
{
	enum ksym_browser_news news = KSYM_BROWSER_NOTHING;
	struct watch *watch = context;
	size_t frame_count;

	/* At once, as a container's files can be reached only while its process lives. */
	KSYM_TRY(ksym_replay_name_frames(watch->live.replay, &frame_count));
	while (news == KSYM_BROWSER_NOTHING) {
		if (ksym_now_ns() >= watch->due)
			KSYM_TRY(update(watch));
		KSYM_TRY(wait_once(watch, &news));
	}
	watch->has_quit = news == KSYM_BROWSER_QUIT;
	return watch->has_quit ? ksym_error_coded(ECANCELED, "the user has quit") : NULL;
}

static struct ksym_error *list_events(struct watch *watch)
{
	const struct ksym_perf_header *header = ksym_replay_header(watch->live.replay);
	struct ksym_event_range events;

	for (uint32_t first = 0; first < header->events.len; first += events.count) {
		events = table_args_events(&watch->args->table, header, first);
		if (!first || !ksym_perf_event_is_dummy(header->events.at[first]))
			KSYM_TRY_ALLOC(ksym_vec_push(&watch->opts.events, events));
	}
	return NULL;
}

static struct ksym_error *start(struct watch *watch)
{
	struct watch_args *args = watch->args;
	struct sigaction action = { .sa_handler = note_interrupt, .sa_flags = SA_RESETHAND };

	args->counting.details |= args->tui ? KSYM_BROWSER_DETAILS : 0;
	KSYM_TRY(ksym_live_init(&watch->live, args->session.replay, &args->counting));
	browse_opts_init(&watch->opts, &args->session, &args->table, args->counting.details);
	KSYM_TRY(list_events(watch));
	watch->updated_at = ksym_now_ns();
	watch->due = watch->updated_at + (uint64_t)(args->delay * KSYM_NSEC_PER_SEC);

	if (!args->tui) {
		watch->clears_screen = ksym_screen_is_possible();
		sigaction(SIGINT, &action, NULL);
		sigaction(SIGTERM, &action, NULL);
		return NULL;
	}
	watch->due = KSYM_MIN(watch->due, watch->updated_at + FIRST_DELAY_NS);
	watch->opts.title = "ksym top";
	watch->opts.max_rows = args->entries;
	watch->opts.annotate = args->annotate;
	watch->opts.live = &args->live;
	KSYM_TRY(ksym_browser_new(&watch->opts, &watch->browser));
	return ksym_browser_show(watch->browser, watch->live.profile);
}

static void free_watch(struct watch *watch)
{
	ksym_browser_free(watch->browser);
	browse_opts_free(&watch->opts);
	ksym_live_free(&watch->live);
}

struct ksym_error *watch_run(struct watch_args *args, int input)
{
	KSYM_AUTO(free_watch) struct watch watch = { args, input };
	KSYM_AUTO(ksym_error_freep) struct ksym_error *err = NULL;
	const struct ksym_visitor visitor = {
		.order = KSYM_ORDER_ANY,
		.filter = args->counting.filter,
		.max_depth = args->counting.max_depth,
		.context = &watch,
		.sample = count_sample,
		.skipped = count_skipped,
		.wait = wait_for_samples,
	};

	KSYM_TRY(start(&watch));
	err = ksym_replay_run(args->session.replay, &visitor);
	if (watch.has_quit)
		return NULL;
	if (err)
		return KSYM_TAKE(err);

	args->live.ended = true;
	KSYM_TRY(update(&watch));
	return watch.browser ? ksym_browser_run(watch.browser) : NULL;
}
