// SPDX-License-Identifier: MIT
#include "support/toy_kernel.h"

#define TOY_RELEASE "6.1.0-toy"

void toy_open(struct toy *toy, enum ksym_kernel_role role)
{
	struct ksym_kernel_facts facts = { .role = role, .machine = "x86_64" };

	if (role != KSYM_KERNEL_STANDALONE)
		facts.release = TOY_RELEASE;
	toy->log = KSYM_LOG_INIT;
	toy->symbol_opts.log = &toy->log;
	assert_ok(ksym_kernel_new(&toy->symbol_opts, &facts, &toy->kernel));
}

void toy_close(struct toy *toy)
{
	ksym_kernel_free(toy->kernel);
	ksym_log_free(&toy->log);
	*toy = (struct toy){ 0 };
}

struct ksym_answer toy_ask(const struct toy *toy, uint64_t time, uint64_t address)
{
	struct ksym_location location;
	struct ksym_answer answer;

	assert_ok(ksym_kernel_update(toy->kernel));
	location = ksym_kernel_locate(toy->kernel, time, address);
	assert_ok(ksym_image_name(location.image, location.offset, &answer));
	assert_true(!answer.symbol != !answer.reason);
	return answer;
}

const char *toy_name(const struct toy *toy, uint64_t time, uint64_t address)
{
	struct ksym_answer answer = toy_ask(toy, time, address);
	static char reason[32];

	snprintf(reason, sizeof(reason), "(%s)", ksym_reason_name(answer.reason));
	return answer.symbol ?: reason;
}

bool toy_warned(struct toy *toy, const char *text)
{
	struct ksym_log_entry note;

	for (size_t i = 0; ksym_log_get(&toy->log, i, &note); i++)
		if (note.level == KSYM_LOG_WARNING && strstr(note.text, text))
			return true;
	return false;
}

void toy_add_symbol(struct ksym_symlist *symlist, const char *name, uint64_t address)
{
	assert_ok(ksym_symlist_add(symlist, &symlist->symbols, name, strlen(name),
				   (struct ksym_entry){ address }));
	ksym_symlist_sort(symlist);
}

void toy_add_section(struct ksym_symlist *symlist, const char *name, uint64_t address)
{
	assert_ok(ksym_symlist_add(symlist, &symlist->sections, name, strlen(name),
				   (struct ksym_entry){ address }));
	ksym_symlist_sort(symlist);
}

static struct ksym_symlist *new_unit(enum ksym_symlist_kind kind, const char *name)
{
	struct ksym_symlist *symlist = ksym_symlist_new(kind, name);

	assert_non_null(symlist);
	symlist->trust = KSYM_TRUST_VERIFIED;
	return symlist;
}

struct ksym_symlist *toy_module(const char *name, uint64_t base, unsigned int pages)
{
	struct ksym_symlist *symlist = new_unit(KSYM_SYMLIST_MODULE, name);
	char symbol[64];

	symlist->base = base;
	symlist->size = pages * KSYM_PAGE;
	toy_add_section(symlist, ".text", base);
	for (unsigned int page = 0; page < pages; page++) {
		snprintf(symbol, sizeof(symbol), "%s_%u", name, page);
		toy_add_symbol(symlist, symbol, base + page * KSYM_PAGE);
	}
	return symlist;
}

static void pack(struct ksym_snapshot *piece, struct ksym_buf *out)
{
	out->len = 0;
	assert_ok(ksym_snapshot_pack(piece, out));
	ksym_snapshot_free(piece);
}

void toy_pack_first(struct ksym_symlist *module, struct ksym_buf *out)
{
	struct ksym_snapshot *piece = ksym_snapshot_new(KSYM_SNAPSHOT_FIRST, "", 0);
	struct ksym_symlist *core = new_unit(KSYM_SYMLIST_CORE, "vmlinux");

	assert_non_null(piece);
	toy_add_symbol(core, "_text", TOY_TEXT);
	toy_add_symbol(core, "schedule", TOY_TEXT + 0x100);
	toy_add_symbol(core, "_etext", TOY_TEXT + 0x1000);
	piece->source->release = TOY_RELEASE;
	assert_ok(ksym_source_add(piece->source, core));
	if (module)
		assert_ok(ksym_source_add(piece->source, module));
	pack(piece, out);
}

void toy_pack_load(struct ksym_symlist *module, uint64_t time, struct ksym_buf *out)
{
	struct ksym_snapshot *piece = ksym_snapshot_new(KSYM_SNAPSHOT_LOAD, module->name, time);

	piece->symlist = module;
	pack(piece, out);
}

void toy_pack_unload(const char *module, uint64_t time, struct ksym_buf *out)
{
	pack(ksym_snapshot_new(KSYM_SNAPSHOT_UNLOAD, module, time), out);
}

void toy_feed(struct toy *toy, const struct ksym_buf *piece)
{
	assert_ok(ksym_kernel_add_snapshot(
		toy->kernel, (struct ksym_bytes){ (const uint8_t *)piece->data, piece->len }));
}
