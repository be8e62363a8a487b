/* SPDX-License-Identifier: MIT */
/*
 * Parses what the kernel prints in an oops, a warning or a stack trace, on any architecture. Each
 * form is looked for anywhere in a line, so no prefix needs to be known.
 */
#ifndef KSYM_OOPS_OOPS_H
#define KSYM_OOPS_OOPS_H

#include "kernel/symref.h"
#include "oops/lines.h"

enum {
	KSYM_OOPS_MAX_RELEASE = 65,
	KSYM_OOPS_MAX_CODE = 128,
};

/* What a log says of the kernel that printed it. All zeros means unknown. */
struct ksym_oops_facts {
	char release[KSYM_OOPS_MAX_RELEASE];
	uint64_t build_number;	      /* as in "#1" */
	const struct ksym_arch *arch; /* by the names of the registers; NULL if none was seen */
	struct ksym_build_id build_id;
	bool has_offset;
	uint64_t offset, base;		     /* "Kernel Offset: OFFSET from BASE" */
	char module[KSYM_SYMREF_MAX_MODULE]; /* the first one that a frame names */
	bool has_frames;
	bool ended; /* a panic's last line was seen */
};

/*
 * Reads ahead, since facts come after the frames that need them. Shortens `*text` to the lines at
 * its start that belong to one boot, and adds to `facts` what they say. If that boot is not the one
 * of the earlier facts, drops those and sets `*new_boot`.
 */
struct ksym_error *ksym_oops_read_boot(struct ksym_text_line *text, struct ksym_oops_facts *facts,
				       bool *new_boot);

/* The whole seconds of the line's "[   15.701350]". False if it has none. */
bool ksym_oops_read_time(const struct ksym_text_line *line, uint64_t *seconds);

/* A code address in the log: a name, an address, or both. */
struct ksym_oops_frame {
	const char *start, *end;
	bool has_name, has_address;
	struct ksym_symref reference; /* without a name, only `module` is set */
	uint64_t address;
	/* From OpenWrt's "0xADDRESS [module@BASE+0xSIZE]". BASE is usually a hashed pointer. */
	uint64_t module_base, module_size;

	bool exact;	  /* the instruction itself; otherwise a return address */
	bool is_pc;	  /* of a register dump, which a "Code:" line belongs to */
	bool is_guess;	  /* may be any pointer to code, such as a function's start */
	bool is_variable; /* no code at all, as in KASAN's "belongs to the variable:" */
};

/* The state between lines. All zeros but `arch` is the start. */
struct ksym_oops_reader {
	const struct ksym_arch *arch; /* never NULL */
	struct ksym_text_line rest;
	bool line_had_frame;
	bool next_is_exact; /* as after an entry from an interrupt or an exception */
	bool line_is_variable, next_is_variable;
	bool saves_call;       /* SPARC: a trace has the addresses of the calls themselves */
	bool psw_is_past;      /* s390: the report's PSW is behind the instruction that trapped */
	uint64_t exact_digest; /* of the last exact frame, which the call trace may repeat */
	uint64_t psw_digest;   /* s390: the same for the last PSW that was behind its instruction */
};

void ksym_oops_start_line(struct ksym_oops_reader *reader, const struct ksym_text_line *line);
bool ksym_oops_next_frame(struct ksym_oops_reader *reader, struct ksym_oops_frame *frame);
/* Tells the reader the name of its last frame, if the log has only the address. */
void ksym_oops_set_name(struct ksym_oops_reader *reader, const struct ksym_oops_frame *frame,
			const char *name);

/* The instructions around a fault. All zeros is the start. */
struct ksym_oops_code {
	uint8_t bytes[KSYM_OOPS_MAX_CODE]; /* each printed word in little-endian order */
	size_t size, fault;
	unsigned int word_size;
	unsigned int words; /* printed, the unreadable ones included */
	char mark;	    /* the bracket before the faulting word; 0 if none was seen */

	bool in_delay_slot;	    /* MIPS: the mark is on a branch, and the next word faulted */
	unsigned int words_awaited; /* of a dump that takes several lines */
	bool cut;
};

/* Takes each line in turn. True if it is a "Code:" line, or the last of an "Instruction dump:". */
bool ksym_oops_read_code(struct ksym_oops_code *code, const struct ksym_text_line *line);
/*
 * The architecture of the code: `likely`, if that prints such lines, or else the only one that
 * does. NULL if several do.
 */
const struct ksym_arch *ksym_oops_code_arch(const struct ksym_oops_code *code,
					    const struct ksym_arch *likely);
/* Whether the line makes the last register dump irrelevant to any later "Code:" line. */
bool ksym_oops_ends_dump(const struct ksym_text_line *line);

#endif
