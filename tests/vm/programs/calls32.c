// SPDX-License-Identifier: MIT
/* Makes i386 system calls without a C library: as a 32-bit program, or from a 64-bit one. */

enum {
	EXIT = 1,
	OPEN = 5,
	CLOSE = 6,
	UNLINK = 10,
	GETPID = 20,
};

static int call(int number, long first, long second)
{
	__asm__ volatile("int $0x80"
			 : "+a"(number)
			 : "b"(first), "c"(second), "S"(-7L), "D"(-7L)
			 : "memory");
	return number;
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
void _start(void)
{
	call(GETPID, 0, 0);
	call(CLOSE, call(OPEN, (long)"/etc/passwd", 0), 0);
	call(UNLINK, (long)"/missing", 0);
	call(EXIT, 0, 0);
}
