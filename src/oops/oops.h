/* SPDX-License-Identifier: MIT */
/*
 * What the kernel prints in an oops, a warning or a stack trace, on any architecture. This only
 * parses. It looks for each form anywhere in a line, so no prefix needs to be known.
 */
#ifndef KSYM_OOPS_OOPS_H
#define KSYM_OOPS_OOPS_H

#include "base/text.h"
#include "kernel/symref.h"

enum {
	KSYM_OOPS_MAX_RELEASE = 65,
	KSYM_OOPS_MAX_CODE = 128,
};

/* Splits off the first line, which may be empty, and the bytes that end it. False at the end. */
bool ksym_oops_take_line(struct ksym_text_line *text, struct ksym_text_line *line,
			 struct ksym_text_line *ending);

/* What a log says of the kernel that printed it. All zeros means unknown. */
struct ksym_oops_facts {
	char release[KSYM_OOPS_MAX_RELEASE];
	uint64_t build_number; /* as in "#1" */
	const char *machine;   /* as uname gives it, judging by the names of the registers */
	struct ksym_build_id build_id;
	bool has_offset;
	uint64_t offset, base; /* "Kernel Offset: OFFSET from BASE" */
	bool has_frames;
	bool ended; /* a panic's last line was seen */
};

/*
 * Reads ahead, since facts come after the frames that need them. Returns the size of the lines at
 * the start of `text` that belong to one boot, and adds to `facts` what they say. If that boot is
 * not the one of the earlier facts, it drops those and sets `*new_boot`.
 */
size_t ksym_oops_read_boot(struct ksym_text_line text, struct ksym_oops_facts *facts,
			   bool *new_boot);

/* A code address in the log: a name, an address, or both. */
struct ksym_oops_frame {
	const char *start, *end;
	bool has_name, has_address;
	struct ksym_symref reference;
	uint64_t address;
	bool exact; /* of the instruction itself; otherwise a return address */
};

/* What carries over from one line to the next. All zeros is the start. */
struct ksym_oops_reader {
	const char *machine; /* for the caller to set, if it knows */
	struct ksym_text_line rest;
	bool line_had_frame;
	bool next_is_exact;    /* as after an entry from an interrupt or an exception */
	bool psw_is_past;      /* s390: the report's PSW is behind the instruction that trapped */
	uint64_t exact_digest; /* of the last exact frame, which the call trace may repeat */
	uint64_t psw_digest;   /* s390: the same for the last PSW that was behind its instruction */
};

void ksym_oops_start_line(struct ksym_oops_reader *reader, const struct ksym_text_line *line);
bool ksym_oops_next_frame(struct ksym_oops_reader *reader, struct ksym_oops_frame *frame);

/* The instructions around a fault. All zeros is the start. */
struct ksym_oops_code {
	uint8_t bytes[KSYM_OOPS_MAX_CODE]; /* each printed word in little-endian order */
	size_t size, fault;
	unsigned int word_size;
	char mark; /* the bracket before the faulting word; 0 if none was seen */

	unsigned int words_awaited; /* of a dump that takes several lines */
	bool cut;
};

/* Takes each line in turn. True if it is a "Code:" line, or the last of an "Instruction dump:". */
bool ksym_oops_read_code(struct ksym_oops_code *code, const struct ksym_text_line *line);
/* The architecture that prints such a line; `machine`, from uname or NULL, decides where several
 * print alike. */
const struct ksym_arch *ksym_oops_code_arch(const struct ksym_oops_code *code, const char *machine);

/* What follows the first `key` in the line, or NULL. */
static inline const char *ksym_oops_after(const struct ksym_text_line *line, const char *key)
{
	const char *found = memmem(line->start, ksym_text_length(line), key, strlen(key));

	return found ? found + strlen(key) : NULL;
}

#endif
