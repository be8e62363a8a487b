// SPDX-License-Identifier: MIT
/* Where the kernel allows no probe. */
#include "probe/target.h"

#include "base/text.h"

#define BLACKLIST_PATH "/sys/kernel/debug/kprobes/blacklist"
#define BLACKLISTED "is on the kernel's blacklist for probes"

static const struct {
	const char *section, *start, *end, *why;
} blacklisted_sections[] = {
	{ ".init.", "_sinittext", "_einittext",
	  "is init code, which the kernel frees once it has run" },
	{ ".noinstr.text", "__noinstr_text_start", "__noinstr_text_end",
	  BLACKLISTED ", as it lies in .noinstr.text" },
	{ ".kprobes.text", "__kprobes_text_start", "__kprobes_text_end",
	  BLACKLISTED ", as it lies in .kprobes.text" },
	{ ".entry.text", "__entry_text_start", "__entry_text_end",
	  BLACKLISTED ", as it is entry code" },
};

const char *ksym_probe_section_blacklisted(const char *section)
{
	for (size_t i = 0; section && i < ARRAY_SIZE(blacklisted_sections); i++) {
		if (ksym_starts_with(section, blacklisted_sections[i].section))
			return blacklisted_sections[i].why;
	}
	return NULL;
}

/* Lines of "0xSTART-0xEND name". Without debugfs, is_marked() is used instead. */
static struct ksym_error *read_blacklist(struct ksym_probe_target *target)
{
	KSYM_AUTO(ksym_blob_free) struct ksym_blob list = { 0 };
	struct ksym_text text;
	struct ksym_text_line line, word;

	ksym_error_free(ksym_file_load(BLACKLIST_PATH, 0, &list));
	text = ksym_text_over(list.data, list.size);
	while (ksym_text_next_line(&text, &line) && ksym_text_take_word(&line, &word)) {
		const char *dash = memchr(word.start, '-', ksym_text_length(&word));
		struct ksym_probe_blacklisted range = { .why = BLACKLISTED };

		if (dash &&
		    ksym_text_hex(&(struct ksym_text_line){ word.start, dash }, &range.start) &&
		    ksym_text_hex(&(struct ksym_text_line){ dash + 1, word.end }, &range.end) &&
		    range.start) {
			KSYM_TRY_ALLOC(ksym_vec_push(&target->blacklist, range));
			target->has_live_blacklist = true;
		}
	}
	return NULL;
}

static struct ksym_error *build_blacklist(struct ksym_probe_target *target)
{
	for (size_t i = 0; i < ARRAY_SIZE(blacklisted_sections); i++) {
		struct ksym_probe_blacklisted range = { .why = blacklisted_sections[i].why };
		size_t starts, ends;

		KSYM_TRY(ksym_probe_count_symbols(target, NULL, blacklisted_sections[i].start,
						  &starts, &range.start));
		KSYM_TRY(ksym_probe_count_symbols(target, NULL, blacklisted_sections[i].end, &ends,
						  &range.end));
		if (starts && ends)
			KSYM_TRY_ALLOC(ksym_vec_push(&target->blacklist, range));
	}
	target->has_blacklist = true;
	return ksym_kernel_identity(target->kernel)->running ? read_blacklist(target) : NULL;
}

/* NOKPROBE_SYMBOL() leaves a variable that is named after the function. */
static struct ksym_error *is_marked(const struct ksym_probe_target *target,
				    struct ksym_image *image, const char *function, bool *marked)
{
	KSYM_AUTO(ksym_freep) char *mark = ksym_format("_kbl_addr_%s", function);
	size_t marks, namesakes;

	KSYM_TRY_ALLOC(mark);
	KSYM_TRY(ksym_probe_count_symbols(target, image, mark, &marks, NULL));
	KSYM_TRY(ksym_probe_count_symbols(target, image, function, &namesakes, NULL));
	*marked = marks && marks >= namesakes;
	return NULL;
}

struct ksym_error *ksym_probe_blacklisted(struct ksym_probe_target *target,
					  struct ksym_location location, const char **why)
{
	struct ksym_answer answer;
	bool marked = false;

	*why = NULL;
	if (!target->kernel)
		return NULL;
	if (!target->has_blacklist)
		KSYM_TRY(build_blacklist(target));

	KSYM_TRY(ksym_image_name(location.image, location.offset, &answer));
	*why = ksym_probe_section_blacklisted(answer.section);
	ksym_vec_for_each(range, &target->blacklist) {
		if (!*why && location.offset >= range->start && location.offset < range->end)
			*why = range->why;
	}
	if (!*why && answer.symbol && !target->has_live_blacklist)
		KSYM_TRY(is_marked(target, location.image, answer.symbol, &marked));
	if (marked)
		*why = BLACKLISTED;
	return NULL;
}
