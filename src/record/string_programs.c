// SPDX-License-Identifier: MIT
#include "record/string_programs.h"

/* A helper takes R1 to R5, and returns R0. The other registers survive it. */
enum {
	R0,
	R1,
	R2,
	R3,
	R4,
	R5,
	CONTEXT,
	MASK,
	SAMPLE,
	STATE,
	FRAME,
};

/* Offsets from FRAME. */
enum {
	KEY = -8,
	SCRATCH = -16,
	UNREAD = SCRATCH - KSYM_UNREAD_SIZE,
	UNREAD_IS_EXEC = SCRATCH - 8,
};

/* Offsets in the records of raw_syscalls. */
enum {
	NUMBER = 8,
	ARGS = NUMBER + sizeof(long),
	RESULT = ARGS,
	LONG = sizeof(long) == 8 ? BPF_DW : BPF_W,
};

/*
 * The bit of struct thread_info that marks a 32-bit call. On other architectures the two ABIs share
 * nearly all numbers.
 */
#if defined(__x86_64__)
enum {
	COMPAT_OFFSET = 16,
	OLD_COMPAT_OFFSET = 8,
	COMPAT_BIT = 1 << 1
}; /* TS_COMPAT in `status` */
#elif defined(__aarch64__)
enum {
	COMPAT_OFFSET = 0,
	OLD_COMPAT_OFFSET = 0,
	COMPAT_BIT = 1 << 22
}; /* TIF_32BIT in `flags` */
#else
enum {
	COMPAT_OFFSET = 0,
	OLD_COMPAT_OFFSET = 0,
	COMPAT_BIT = 0
};
#endif

/* All jumps lead forward. Until its label is placed, a jump's offset is minus that label. */
enum label {
	END = 1,
	NEXT,
	FAILED,
	DECIDED,
};

struct assembler {
	const struct ksym_string_setup *setup;
	struct ksym_bpf_code *code;
	bool failed;
};

static void put(struct assembler *as, int opcode, int dst, int src, int offset, int32_t value)
{
	struct bpf_insn insn = { (uint8_t)opcode, dst, src, (int16_t)offset, value };

	as->failed |= !ksym_vec_push(as->code, insn);
}

static void compute(struct assembler *as, int operation, int dst, int32_t value)
{
	put(as, BPF_ALU64 | operation, dst, 0, 0, value);
}

static void set(struct assembler *as, int dst, int32_t value)
{
	compute(as, BPF_MOV, dst, value);
}

/* With BPF_PSEUDO_MAP_FD as its `kind`, the value is a map's descriptor. */
static void set_wide(struct assembler *as, int dst, int kind, uint64_t value)
{
	put(as, BPF_LD | BPF_DW, dst, kind, 0, (int32_t)value);
	put(as, 0, 0, 0, 0, (int32_t)(value >> 32));
}

static void copy(struct assembler *as, int dst, int src, int32_t plus)
{
	put(as, BPF_ALU64 | BPF_MOV | BPF_X, dst, src, 0, 0);
	if (plus)
		compute(as, BPF_ADD, dst, plus);
}

static void load(struct assembler *as, int size, int dst, int base, int offset)
{
	put(as, BPF_LDX | BPF_MEM | size, dst, base, offset, 0);
}

static void store(struct assembler *as, int size, int base, int offset, int src)
{
	put(as, BPF_STX | BPF_MEM | size, base, src, offset, 0);
}

static void call(struct assembler *as, enum bpf_func_id helper)
{
	put(as, BPF_JMP | BPF_CALL, 0, 0, 0, (int32_t)helper);
}

static void jump_if(struct assembler *as, int reg, int condition, int32_t value, enum label label)
{
	put(as, BPF_JMP | condition, reg, 0, -(int)label, value);
}

static void jump_unless_bit(struct assembler *as, int reg, int32_t bit, enum label label)
{
	copy(as, R1, reg, 0);
	compute(as, BPF_AND, R1, bit);
	jump_if(as, R1, BPF_JEQ, 0, label);
}

static void place(struct assembler *as, enum label label)
{
	for (size_t i = 0; i < as->code->len; i++) {
		struct bpf_insn *insn = &as->code->at[i];

		if (BPF_CLASS(insn->code) == BPF_JMP && insn->off == -(int)label)
			insn->off = (int16_t)(as->code->len - i - 1);
	}
}

/* Calls a helper on a map, with the low half of R0 as the key. R3 and R4 are passed on. */
static void call_on_map(struct assembler *as, enum bpf_func_id helper, enum ksym_string_map map)
{
	store(as, BPF_W, FRAME, KEY, R0);
	set_wide(as, R1, BPF_PSEUDO_MAP_FD, (uint32_t)as->setup->maps[map]);
	copy(as, R2, FRAME, KEY);
	call(as, helper);
}

static void look_up(struct assembler *as, enum ksym_string_map map, enum label if_missing)
{
	call_on_map(as, BPF_FUNC_map_lookup_elem, map);
	jump_if(as, R0, BPF_JEQ, 0, if_missing);
}

/* From a tid in R0 to the address of its byte in the map of children. Uses SAMPLE. */
static void find_child(struct assembler *as, enum label if_missing)
{
	put(as, BPF_ALU | BPF_MOV | BPF_X, R0, R0, 0, 0);
	copy(as, SAMPLE, R0, 0);
	compute(as, BPF_RSH, R0, KSYM_CHILDREN_ROW_BITS);
	look_up(as, KSYM_MAP_CHILDREN, if_missing);
	compute(as, BPF_AND, SAMPLE, (1 << KSYM_CHILDREN_ROW_BITS) - 1);
	put(as, BPF_ALU64 | BPF_ADD | BPF_X, R0, SAMPLE, 0, 0);
}

/* Sets STATE, which is 0, if the current task is a target or descends from one. */
static void test_task(struct assembler *as)
{
	call(as, BPF_FUNC_get_current_pid_tgid);
	find_child(as, DECIDED);
	load(as, BPF_B, STATE, R0, 0);
	jump_if(as, STATE, BPF_JNE, 0, DECIDED);
	if (as->setup->namespace_inode) {
		set_wide(as, R1, 0, as->setup->namespace_device);
		set_wide(as, R2, 0, as->setup->namespace_inode);
		copy(as, R3, FRAME, SCRATCH);
		set(as, R4, sizeof(struct bpf_pidns_info));
		call(as, BPF_FUNC_get_ns_current_pid_tgid);
		jump_if(as, R0, BPF_JNE, 0, DECIDED);
		load(as, BPF_W, R0, FRAME, SCRATCH + (int)offsetof(struct bpf_pidns_info, tgid));
	} else {
		call(as, BPF_FUNC_get_current_pid_tgid);
		compute(as, BPF_RSH, R0, 32);
	}
	look_up(as, KSYM_MAP_TARGETS, DECIDED);
	set(as, STATE, 1);
	place(as, DECIDED);
}

/* Every fork writes its child's byte, so a tid that is used again keeps nothing. */
static void on_fork(struct assembler *as)
{
	set(as, STATE, 0);
	test_task(as);
	load(as, BPF_W, R0, CONTEXT, as->setup->child_pid_offset);
	find_child(as, END);
	store(as, BPF_B, R0, 0, STATE);
}

static void find_sample(struct assembler *as)
{
	set(as, R0, 0);
	look_up(as, KSYM_MAP_SAMPLE, END);
	copy(as, SAMPLE, R0, 0);
}

/* Writes a sample of the string that R3 points to, and goes to NEXT; or else to FAILED. */
static void write_string(struct assembler *as)
{
	jump_if(as, R3, BPF_JEQ, 0, NEXT);
	store(as, BPF_DW, SAMPLE, 0, R3);
	copy(as, R1, SAMPLE, 8);
	set(as, R2, KSYM_LONGEST_STRING);
	call(as, BPF_FUNC_probe_read_user_str);
	/* In Linux 6.1, an empty string has the size 0. */
	put(as, BPF_JMP | BPF_JNE, R0, 0, 1, 0);
	set(as, R0, 1);
	jump_if(as, R0, BPF_JSLE, 0, FAILED);
	jump_if(as, R0, BPF_JSGT, KSYM_LONGEST_STRING, FAILED);

	copy(as, R5, R0, 8);
	copy(as, R1, CONTEXT, 0);
	set_wide(as, R2, BPF_PSEUDO_MAP_FD, (uint32_t)as->setup->maps[KSYM_MAP_OUTPUT]);
	set_wide(as, R3, 0, BPF_F_CURRENT_CPU);
	copy(as, R4, SAMPLE, 0);
	call(as, BPF_FUNC_perf_event_output);
	jump_if(as, 0, BPF_JA, 0, NEXT);
}

/* MASK holds the native mask, and above it the 32-bit one. Leaves the right one lowest. */
static void choose_mask(struct assembler *as)
{
	if (!COMPAT_BIT)
		return;
	call(as, BPF_FUNC_get_current_task);
	copy(as, R3, R0, as->setup->has_syscall_work ? COMPAT_OFFSET : OLD_COMPAT_OFFSET);
	set(as, R2, 4);
	copy(as, R1, FRAME, SCRATCH);
	call(as, BPF_FUNC_probe_read_kernel);
	load(as, BPF_W, R0, FRAME, SCRATCH);
	jump_unless_bit(as, R0, COMPAT_BIT, DECIDED);
	compute(as, BPF_RSH, MASK, 8);
	place(as, DECIDED);
}

static void on_entry(struct assembler *as)
{
	load(as, LONG, R0, CONTEXT, NUMBER);
	look_up(as, KSYM_MAP_CALLS, END);
	load(as, BPF_B, MASK, R0, offsetof(struct ksym_watched_call, args.compat));
	compute(as, BPF_LSH, MASK, 8);
	load(as, BPF_B, R1, R0, offsetof(struct ksym_watched_call, args.native));
	put(as, BPF_ALU64 | BPF_OR | BPF_X, MASK, R1, 0, 0);
	jump_if(as, MASK, BPF_JEQ, 0, END);
	load(as, BPF_B, STATE, R0, offsetof(struct ksym_watched_call, of_all_tasks));
	jump_if(as, STATE, BPF_JNE, 0, DECIDED);
	test_task(as);
	jump_if(as, STATE, BPF_JEQ, 0, END);
	choose_mask(as);

	find_sample(as);
	set(as, STATE, 0); /* from here on: whether a string is unread */
	for (int i = 0; i < 6; i++) {
		put(as, BPF_ST | BPF_MEM | BPF_DW, FRAME, 0, UNREAD + 8 * i, 0);
		jump_unless_bit(as, MASK, 1 << i, NEXT);
		load(as, LONG, R3, CONTEXT, ARGS + i * (int)sizeof(long));
		write_string(as);
		place(as, FAILED);
		load(as, BPF_DW, R1, SAMPLE, 0);
		store(as, BPF_DW, FRAME, UNREAD + 8 * i, R1);
		set(as, STATE, 1);
		place(as, NEXT);
	}
	jump_if(as, STATE, BPF_JEQ, 0, END);
	compute(as, BPF_AND, MASK, KSYM_STRINGS_OF_EXEC);
	store(as, BPF_DW, FRAME, UNREAD_IS_EXEC, MASK);
	call(as, BPF_FUNC_get_current_pid_tgid);
	copy(as, R3, FRAME, UNREAD);
	set(as, R4, BPF_ANY);
	call_on_map(as, BPF_FUNC_map_update_elem, KSYM_MAP_UNREAD);
}

/* By now the call itself has brought the strings into memory. */
static void on_exit_of_call(struct assembler *as)
{
	find_sample(as);
	call(as, BPF_FUNC_get_current_pid_tgid);
	look_up(as, KSYM_MAP_UNREAD, END);
	copy(as, STATE, R0, 0);
	load(as, BPF_DW, R0, STATE, UNREAD_IS_EXEC - UNREAD);
	jump_if(as, R0, BPF_JEQ, 0, NEXT);
	load(as, LONG, R0, CONTEXT, RESULT);
	jump_if(as, R0, BPF_JEQ, 0, DECIDED);
	place(as, NEXT);
	for (int i = 0; i < 6; i++) {
		load(as, BPF_DW, R3, STATE, 8 * i);
		write_string(as);
		place(as, FAILED);
		place(as, NEXT);
	}
	place(as, DECIDED);
	call(as, BPF_FUNC_get_current_pid_tgid);
	call_on_map(as, BPF_FUNC_map_delete_elem, KSYM_MAP_UNREAD);
}

bool ksym_string_program_assemble(enum ksym_string_program program,
				  const struct ksym_string_setup *setup, struct ksym_bpf_code *out)
{
	static void (*const bodies[])(struct assembler *) = {
		[KSYM_ON_FORK] = on_fork,
		[KSYM_ON_EXIT] = on_exit_of_call,
		[KSYM_ON_ENTRY] = on_entry,
	};
	struct assembler as = { setup, out };

	copy(&as, CONTEXT, R1, 0);
	bodies[program](&as);
	place(&as, END);
	/* A result of 0 would keep the tracepoint's own sample from every perf event. */
	set(&as, R0, 1);
	put(&as, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
	return !as.failed;
}
