// SPDX-License-Identifier: MIT
#include "unwind/unwind.h"

#include "unwind/internal.h"

enum {
	/* A sample holds under 64 KiB of stack, and a frame takes at least a word of it. */
	MAX_FRAMES = 8192
};

#define BIT(number) (UINT64_C(1) << (number))

struct ksym_unwinder {
	struct ksym_rules rules;
	uint64_t sampled;   /* perf's mask of registers */
	uint8_t places[64]; /* of each of its bits in a sample, counted from 1 */
	KSYM_VEC(struct ksym_unwound_frame) frames;
};

struct ksym_error *ksym_unwinder_new(const struct ksym_arch *arch, struct ksym_unwinder **out)
{
	struct ksym_unwinder *unwinder = calloc(1, sizeof(*unwinder));

	KSYM_TRY_ALLOC(unwinder);
	unwinder->rules.arch = ksym_unwind_arch_find(arch->elf_machine);
	*out = unwinder;
	return NULL;
}

void ksym_unwinder_free(struct ksym_unwinder *unwinder)
{
	if (!unwinder)
		return;
	ksym_rules_free(&unwinder->rules);
	ksym_vec_free(&unwinder->frames);
	free(unwinder);
}

/* Registers are stored in the order of their bits, with no room for those left out. */
static void learn_places(struct ksym_unwinder *unwinder, uint64_t sampled)
{
	if (unwinder->sampled == sampled)
		return;
	unwinder->sampled = sampled;
	for (unsigned int bit = 0, place = 0; bit < ARRAY_SIZE(unwinder->places); bit++)
		unwinder->places[bit] = sampled & BIT(bit) ? ++place : 0;
}

static inline bool sampled_register(const struct ksym_unwinder *unwinder,
				    const struct ksym_perf_sample *sample, unsigned int bit,
				    uint64_t *out)
{
	unsigned int place = unwinder->places[bit];

	if (!place || place > sample->user_regs.count)
		return false;
	*out = ksym_perf_word(&sample->user_regs, place - 1);
	return true;
}

static bool start_state(const struct ksym_unwinder *unwinder, const struct ksym_perf_sample *sample,
			struct ksym_unwind_state *state)
{
	const struct ksym_unwind_arch *arch = unwinder->rules.arch;
	uint64_t known = 0;

	if (sample->user_regs_abi != PERF_SAMPLE_REGS_ABI_64)
		return false;
	for (unsigned int number = 0; number < arch->register_count; number++) {
		if (sampled_register(unwinder, sample, arch->perf_bits[number],
				     &state->values[number]))
			known |= BIT(number);
	}
	state->known = known;
	state->stack = sample->user_stack;
	state->swap = sample->user_regs.swap;
	return ksym_unwind_register(state, arch->sp, &state->stack_start);
}

static inline bool follow(const struct ksym_unwind_state *state, const struct ksym_recipe *recipe,
			  uint64_t *out)
{
	if (unlikely(recipe->expression)) {
		if (!ksym_unwind_evaluate(state, recipe, out))
			return false;
	} else {
		if (!ksym_unwind_register(state, recipe->base, out))
			return false;
		*out += recipe->offset;
	}
	return !recipe->loads || ksym_unwind_load(state, *out, out);
}

/* False, with nothing changed, unless the copy of the stack holds all that the function pushed. */
static inline bool pop_registers(const struct ksym_rule *rule, uint64_t cfa,
				 struct ksym_unwind_state *state)
{
	uint64_t top = cfa - state->stack_start;
	const uint8_t *stack = state->stack.data;
	bool swap = state->swap;

	if (!rule->pushed || top > state->stack.size || top < rule->pushed_size)
		return false;
	for (const struct ksym_recipe *recipe = rule->registers, *end = recipe + rule->count;
	     recipe < end; recipe++)
		state->values[recipe->target] = ksym_load_u64(stack + (top + recipe->offset), swap);
	return true;
}

/* Turns the registers into the caller's. Those that cannot be recovered become unknown. */
static bool apply_rule(const struct ksym_unwind_arch *arch, const struct ksym_rule *rule,
		       struct ksym_unwind_state *state)
{
	uint64_t values[KSYM_UNWIND_REGISTERS], cfa, lost = 0;
	uint64_t kept = arch->preserved | (arch->link ? BIT(arch->link) : 0);

	if (!follow(state, &rule->cfa, &cfa))
		return false;
	if (likely(pop_registers(rule, cfa, state))) {
		state->values[arch->sp] = cfa;
		state->known = (state->known & kept) | BIT(arch->sp) | rule->pushed;
		return true;
	}

	state->values[KSYM_UNWIND_CFA] = cfa;
	state->known |= BIT(KSYM_UNWIND_CFA);
	for (unsigned int i = 0; i < rule->count; i++) {
		values[i] = 0;
		if (!follow(state, &rule->registers[i], &values[i]))
			lost |= BIT(rule->registers[i].target);
	}

	state->values[arch->sp] = cfa;
	state->known = (state->known & kept) | BIT(arch->sp);
	for (unsigned int i = 0; i < rule->count; i++) {
		state->values[rule->registers[i].target] = values[i];
		state->known |= BIT(rule->registers[i].target);
	}
	state->known &= ~lost;
	return state->known & BIT(arch->sp);
}

/* A signature fills the bits above the address space, whose size shows in what is mapped. */
static uint64_t strip_signature(const struct ksym_layout *layout, uint64_t address)
{
	static const uint8_t widths[] = { 39, 42, 47, 48 };

	for (size_t i = 0; i < ARRAY_SIZE(widths) && address >> widths[i]; i++) {
		if (!ksym_layout_next(layout, BIT(widths[i])))
			return address & (BIT(widths[i]) - 1);
	}
	return address;
}

/* False if the caller's frame cannot be recovered. */
static bool step(const struct ksym_unwind_arch *arch, const struct ksym_rule *rule,
		 const struct ksym_layout *layout, struct ksym_unwind_state *state,
		 struct ksym_unwound_frame *frame)
{
	uint64_t sp = state->values[arch->sp], pc;

	if (!apply_rule(arch, rule, state) ||
	    !ksym_unwind_register(state, rule->return_register, &pc))
		return false;
	if (arch->signs_addresses && !ksym_layout_find(layout, pc))
		pc = strip_signature(layout, pc);

	if (rule->kind == KSYM_RULE_CALL) {
		/* The stack must shrink, unless the function had yet to touch it. */
		if (state->values[arch->sp] < sp ||
		    (state->values[arch->sp] == sp && !frame->exact))
			return false;
		state->known &= ~BIT(rule->return_register);
	}
	state->values[arch->pc] = pc;
	state->known |= BIT(arch->pc);
	*frame = (struct ksym_unwound_frame){ pc, rule->kind == KSYM_RULE_SIGNAL };
	return true;
}

static struct ksym_error *walk(struct ksym_unwinder *unwinder, struct ksym_unwind_state *state,
			       const struct ksym_layout *layout, uint32_t max_depth, bool *cut)
{
	const struct ksym_region *region = NULL;
	struct ksym_unwound_frame frame = unwinder->frames.at[0];

	while (unwinder->frames.len < MAX_FRAMES) {
		uint64_t address = frame.address - !frame.exact;
		const struct ksym_rule *rule;

		if (!region || address < region->start || address >= region->end)
			region = ksym_layout_find(layout, address);
		if (!region)
			break;
		KSYM_TRY(ksym_rules_find(&unwinder->rules, ksym_region_locate(region, address),
					 frame.exact, &rule));
		/* The kernel made this return address up: no call lies before it. */
		if (rule->kind == KSYM_RULE_SIGNAL)
			ksym_vec_last(&unwinder->frames)->exact = true;

		if (rule->kind == KSYM_RULE_OUTERMOST || unwinder->frames.len >= max_depth) {
			*cut = false;
			break;
		}
		if (rule->kind == KSYM_RULE_UNKNOWN ||
		    !step(unwinder->rules.arch, rule, layout, state, &frame))
			break;
		/* Some runtimes end the stack with a zero rather than with a rule. */
		if (!frame.address) {
			*cut = frame.exact;
			break;
		}
		KSYM_TRY_ALLOC(ksym_vec_push(&unwinder->frames, frame));
	}
	return NULL;
}

struct ksym_error *ksym_unwind(struct ksym_unwinder *unwinder,
			       const struct ksym_perf_sample *sample,
			       const struct ksym_layout *layout, uint32_t max_depth,
			       struct ksym_unwound *out)
{
	const struct ksym_unwind_arch *arch = unwinder->rules.arch;
	struct ksym_unwound_frame first = { .exact = true };
	struct ksym_unwind_state state;

	*out = (struct ksym_unwound){ .cut = sample->user_regs.count && max_depth };
	learn_places(unwinder, sample->event->attr.sample_regs_user);
	if (!out->cut || !arch ||
	    !sampled_register(unwinder, sample, arch->perf_ip, &first.address))
		return NULL;

	unwinder->frames.len = 0;
	KSYM_TRY_ALLOC(ksym_vec_push(&unwinder->frames, first));
	if (start_state(unwinder, sample, &state))
		KSYM_TRY(walk(unwinder, &state, layout, max_depth, &out->cut));
	out->frames = unwinder->frames.at;
	out->depth = (uint32_t)unwinder->frames.len;
	return NULL;
}

struct ksym_error *ksym_unwind_link(struct ksym_unwinder *unwinder,
				    const struct ksym_perf_sample *sample,
				    const struct ksym_layout *layout, struct ksym_location location,
				    struct ksym_link_register *out)
{
	const struct ksym_unwind_arch *arch = unwinder->rules.arch;
	const struct ksym_rule *rule;

	KSYM_TRY(ksym_rules_find(&unwinder->rules, location, true, &rule));
	*out = (struct ksym_link_register){ rule->link, rule->has_frame };
	learn_places(unwinder, sample->event->attr.sample_regs_user);
	if (arch->link && sample->user_regs_abi == PERF_SAMPLE_REGS_ABI_64 &&
	    sampled_register(unwinder, sample, arch->perf_bits[arch->link], &out->address) &&
	    !ksym_layout_find(layout, out->address))
		out->address = strip_signature(layout, out->address);
	return NULL;
}
