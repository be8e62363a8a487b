// SPDX-License-Identifier: MIT
/* The text pages for the help, the recording's header, and why a frame has its name or none. */
#include <inttypes.h>

#include "output/browser/page.h"
#include "output/describe.h"
#include "space/reason.h"

enum {
	MOST_GROUPS = 50
};

static const char table_keys[] = "\n\tThe table\n"
				 "Enter      unfold or fold; with nothing to unfold, the menu\n"
				 "+  e       unfold or fold one level; every level\n"
				 "E  C       unfold all rows; fold all rows\n"
				 "c          reverse the call trees: callers or callees\n"
				 "a          annotate the function\n"
				 "w          why it has this name, or none\n"
				 "t  d  k    zoom into the thread, the object, the kernel; or out\n"
				 "Esc        undo one zoom or filter\n"
				 "/          show only symbols that contain some text\n"
				 "s          sort by other keys\n"
				 "o          order by Children or by Self\n"
				 "Tab        the next event or table; Shift-Tab, the previous\n"
				 "0-9        order by that event of a group\n"
				 "F          shares of all samples, or of those shown\n"
				 "L          hide rows below a share\n"
				 "V          show objects in the trees\n"
				 "m  i       the menu; the recording's header\n";

static const char live_keys[] =
	"\n\tWhile sampling\n"
	"p  f       pause, or go on\n"
	"z          start from zero at each update, or let old samples decay\n"
	"K  U       leave out new samples of the kernel; of user code\n";

static const char other_keys[] = "\n\tInstructions\n"
				 "Enter      follow a jump or a call\n"
				 "H  Tab     the hottest instruction; the next hottest\n"
				 "s  o  t    show source; whole addresses; sample counts\n"
				 "/  n       search; search again\n"
				 "\n\tEverywhere\n"
				 "Arrows, PgUp, PgDn, Space, Home and End move\n"
				 "q          go back, or quit\n";

struct ksym_error *ksym_help_page_open(struct ksym_browser *browser)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };

	ksym_buf_printf(&text, "%s%s%s", browser->opts->live ? live_keys : "", table_keys,
			other_keys);
	return ksym_text_page_open(browser, "Keys", &text);
}

struct ksym_error *ksym_header_page_open(struct ksym_browser *browser)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };

	ksym_perf_describe_header(ksym_replay_header(browser->opts->replay), true, &text);
	return ksym_text_page_open(browser, "Header", &text);
}

static void put_answer(const struct ksym_browser *browser, const struct ksym_frame *frame,
		       struct ksym_buf *out)
{
	const struct ksym_answer *answer = &frame->answer;
	const struct ksym_miss_stat miss_stat = { frame->location.image, frame->mode,
						  answer->reason, .trust = answer->trust };
	KSYM_AUTO(ksym_buf_free) struct ksym_buf advice = { 0 };

	ksym_buf_putc(out, '\n');
	ksym_put_line(out, "Object:  %s", miss_stat.image->path);
	if (frame->name) {
		ksym_put_line(out, "Name:    %s, %" PRIu64 " bytes%s%s",
			      ksym_frame_shown_name(frame), answer->size,
			      answer->section ? " in " : "",
			      answer->section ? answer->section : "");
		ksym_put_line(out, "Source:  %s (%s)",
			      answer->source ? answer->source : "the recording",
			      ksym_trust_name(answer->trust));
		return;
	}
	browser->opts->advise(browser->opts->context, &miss_stat, &advice);
	ksym_put_line(out, "Address: %#" PRIx64, frame->address);
	ksym_put_line(out, "Reason:  %s (%s)", ksym_reason_text(miss_stat.reason),
		      ksym_reason_name(miss_stat.reason));
	ksym_put_line(out, "Remedy:  %s", ksym_buf_string(&advice));
}

static void put_verdicts(const struct ksym_image *image, struct ksym_buf *out)
{
	if (image->verdicts.len)
		ksym_buf_puts(out, "\n\tFiles considered\n");
	ksym_vec_for_each(verdict, &image->verdicts) {
		const char *why = verdict->why ? verdict->why : "";

		ksym_put_line(out, "%-8s %s %s: %s%s%s", verdict->used ? "used" : "not used",
			      verdict->kind, verdict->path ? verdict->path : "",
			      ksym_trust_name(verdict->trust), *why ? ", " : "", why);
	}
}

static struct ksym_error *put_unnamed(struct ksym_replay *replay, struct ksym_buf *out)
{
	KSYM_AUTO(ksym_vec_free) struct ksym_miss_stats miss_stats = { 0 };
	size_t shown = 0;

	KSYM_TRY(ksym_replay_miss_stats(replay, &miss_stats));
	ksym_buf_puts(out, "\n\tAll samples without a name\n");
	ksym_vec_for_each(miss_stat, &miss_stats) {
		if (miss_stat->reason != KSYM_REASON_NONE && shown++ < MOST_GROUPS)
			ksym_put_line(out, "%8" PRIu64 " in [%c] %s: %s", miss_stat->samples,
				      ksym_mode_mark(miss_stat->mode), miss_stat->image->dso,
				      ksym_reason_text(miss_stat->reason));
	}
	if (shown > MOST_GROUPS)
		ksym_put_line(out, "and %zu smaller groups", shown - MOST_GROUPS);
	ksym_buf_puts(out, shown ? "" : "There are none.\n");
	return NULL;
}

static void put_warnings(struct ksym_log *log, struct ksym_buf *out)
{
	const char *subheading = "\n\tWarnings\n";
	struct ksym_log_entry note;

	for (size_t i = 0; log && ksym_log_get(log, i, &note); i++) {
		if (note.level != KSYM_LOG_WARNING)
			continue;
		ksym_buf_puts(out, subheading);
		subheading = "";
		ksym_put_line(out, "%s", note.text);
	}
}

struct ksym_error *ksym_why_page_open(struct ksym_browser *browser, const struct ksym_frame *frame)
{
	KSYM_AUTO(ksym_buf_free) struct ksym_buf text = { 0 };
	struct ksym_replay *replay = browser->opts->replay;
	const char *heading = "Names";

	if (frame) {
		heading = frame->name ? "Why it has this name" : "Why it has no name";
		put_answer(browser, frame, &text);
		put_verdicts(frame->location.image, &text);
	}
	KSYM_TRY(put_unnamed(replay, &text));
	put_warnings(ksym_replay_symbol_opts(replay)->log, &text);
	return ksym_text_page_open(browser, heading, &text);
}
