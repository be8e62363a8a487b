// SPDX-License-Identifier: MIT
#include "analysis/syscall/abi.h"

#include <errno.h>
#include <fnmatch.h>
#include <seccomp.h>

enum {
	X32_BIT = 0x40000000,
	FIRST_RECENT_CALL = 451,
	FIRST_INTERNAL_ERRNO = 512,
};

enum {
	X86_64,
	X32,
	I386,
	ARM64,
	ARM,
	PPC64,
	PPC,
	S390X,
	S390,
	RISCV64,
	LOONGARCH64,
	MIPS_N64,
	MIPS_N32,
	MIPS_O32,
	UNKNOWN_64,
	UNKNOWN_32,
};

/* clang-format off */
static const struct ksym_abi abis[] = {
	[X86_64] = { "x86-64", SCMP_ARCH_X86_64, 0, KSYM_FAMILY_GENERIC,
		     .compat = &abis[I386], .extra = &abis[X32] },
	[X32] = { "x32", SCMP_ARCH_X32, X32_BIT, KSYM_FAMILY_GENERIC },
	[I386] = { "i386", SCMP_ARCH_X86, 0, KSYM_FAMILY_GENERIC, true },
	[ARM64] = { "arm64", SCMP_ARCH_AARCH64, 0, KSYM_FAMILY_ARM, .compat = &abis[ARM] },
	[ARM] = { "arm", SCMP_ARCH_ARM, 0, KSYM_FAMILY_ARM, true, true },
	[PPC64] = { "ppc64", SCMP_ARCH_PPC64, 0, KSYM_FAMILY_POWERPC, .compat = &abis[PPC] },
	[PPC] = { "ppc", SCMP_ARCH_PPC, 0, KSYM_FAMILY_POWERPC, true, true },
	[S390X] = { "s390x", SCMP_ARCH_S390X, 0, KSYM_FAMILY_GENERIC, .compat = &abis[S390] },
	[S390] = { "s390", SCMP_ARCH_S390, 0, KSYM_FAMILY_GENERIC, true },
	[RISCV64] = { "riscv64", SCMP_ARCH_RISCV64, 0, KSYM_FAMILY_GENERIC, .compat = &abis[UNKNOWN_32] },
	/* It has the kernel's generic table, as arm64 does. */
	[LOONGARCH64] = { "loongarch64", SCMP_ARCH_AARCH64, 0, KSYM_FAMILY_GENERIC },
	[MIPS_N64] = { "mips-n64", SCMP_ARCH_MIPS64, 5000, KSYM_FAMILY_MIPS,
		       .compat = &abis[MIPS_O32], .extra = &abis[MIPS_N32] },
	[MIPS_N32] = { "mips-n32", SCMP_ARCH_MIPS64N32, 6000, KSYM_FAMILY_MIPS },
	[MIPS_O32] = { "mips-o32", SCMP_ARCH_MIPS, 4000, KSYM_FAMILY_MIPS, true, true },
	[UNKNOWN_64] = { "unknown" },
	[UNKNOWN_32] = { "unknown", .is_32 = true },
};

/* The tracepoint's format tells a kernel's word size, since setarch(8) changes what uname says. */
static const struct {
	const char *pattern;
	uint8_t narrow, wide;
} machines[] = {
	{ "x86*", I386, X86_64 }, { "amd64", I386, X86_64 }, { "i?86", I386, X86_64 },
	{ "aarch64*", ARM, ARM64 }, { "arm*", ARM, ARM64 }, { "ppc*", PPC, PPC64 },
	{ "s390*", S390, S390X }, { "riscv*", UNKNOWN_32, RISCV64 },
	{ "loongarch*", UNKNOWN_32, LOONGARCH64 }, { "mips*", MIPS_O32, MIPS_N64 },
};

/* Calls that libseccomp 2.5.4 lacks. Since Linux 5.1, a new call has one number everywhere. */
static const char *const recent_calls[] = {
	"cachestat", "fchmodat2", "map_shadow_stack", "futex_wake", "futex_wait", "futex_requeue",
	"statmount", "listmount", "lsm_get_self_attr", "lsm_set_self_attr", "lsm_list_modules",
	"mseal", "setxattrat", "getxattrat", "listxattrat", "removexattrat", "open_tree_attr",
	"file_getattr", "file_setattr", "listns", "rseq_slice_yield",
};

static const struct {
	uint8_t abi;
	uint16_t number;
	const char *name;
} recent_own_calls[] = {
	{ X86_64, 335, "uretprobe" }, { X86_64, 336, "uprobe" },
	{ RISCV64, 258, "riscv_hwprobe" },
};

/* MIPS numbers the errors after ERANGE in its own way. */
static const uint16_t mips_errors[] = {
	[35] = ENOMSG, EIDRM, ECHRNG, EL2NSYNC, EL3HLT, EL3RST, ELNRNG, EUNATCH, ENOCSI, EL2HLT,
	EDEADLK, ENOLCK,
	[50] = EBADE, EBADR, EXFULL, ENOANO, EBADRQC, EBADSLT, EDEADLOCK,
	[59] = EBFONT, ENOSTR, ENODATA, ETIME, ENOSR, ENONET, ENOPKG, EREMOTE, ENOLINK, EADV,
	ESRMNT, ECOMM, EPROTO,
	[73] = EDOTDOT, EMULTIHOP,
	[77] = EBADMSG, ENAMETOOLONG, EOVERFLOW, ENOTUNIQ, EBADFD, EREMCHG, ELIBACC, ELIBBAD,
	ELIBSCN, ELIBMAX, ELIBEXEC, EILSEQ, ENOSYS, ELOOP, ERESTART, ESTRPIPE, ENOTEMPTY, EUSERS,
	ENOTSOCK, EDESTADDRREQ, EMSGSIZE, EPROTOTYPE, ENOPROTOOPT,
	[120] = EPROTONOSUPPORT, ESOCKTNOSUPPORT, EOPNOTSUPP, EPFNOSUPPORT, EAFNOSUPPORT,
	EADDRINUSE, EADDRNOTAVAIL, ENETDOWN, ENETUNREACH, ENETRESET, ECONNABORTED, ECONNRESET,
	ENOBUFS, EISCONN, ENOTCONN, EUCLEAN,
	[137] = ENOTNAM, ENAVAIL, EISNAM, EREMOTEIO,
	[143] = ESHUTDOWN, ETOOMANYREFS, ETIMEDOUT, ECONNREFUSED, EHOSTDOWN, EHOSTUNREACH, EALREADY,
	EINPROGRESS, ESTALE,
	[158] = ECANCELED, ENOMEDIUM, EMEDIUMTYPE, ENOKEY, EKEYEXPIRED, EKEYREVOKED, EKEYREJECTED,
	EOWNERDEAD, ENOTRECOVERABLE, ERFKILL, EHWPOISON,
};

static const struct ksym_errno internal_errors[] = {
	{ "ERESTARTSYS", "Interrupted by a signal" },
	{ "ERESTARTNOINTR", "Interrupted, to be restarted" },
	{ "ERESTARTNOHAND", "Interrupted by a signal" },
	{ "ENOIOCTLCMD", "No such ioctl command" },
	{ "ERESTART_RESTARTBLOCK", "Interrupted by a signal" },
	[524 - FIRST_INTERNAL_ERRNO] = { "ENOTSUPP", "Operation not supported" },
};
/* clang-format on */

const struct ksym_abi *ksym_abi_of_kernel(const char *machine, bool is_64)
{
	for (size_t i = 0; machine && i < ARRAY_SIZE(machines); i++) {
		if (!fnmatch(machines[i].pattern, machine, 0))
			return &abis[is_64 ? machines[i].wide : machines[i].narrow];
	}
	return &abis[is_64 ? UNKNOWN_64 : UNKNOWN_32];
}

static bool has_own_number(const struct ksym_abi *abi, int64_t number)
{
	return abi && abi->first_number && (uint64_t)number - abi->first_number < KSYM_ABI_NUMBERS;
}

const struct ksym_abi *ksym_abi_of_call(const struct ksym_abi *kernel, int64_t number,
					bool is_compat)
{
	if (likely(!is_compat && number < KSYM_ABI_NUMBERS) || has_own_number(kernel, number))
		return kernel;
	if (has_own_number(kernel->extra, number))
		return kernel->extra;
	return kernel->compat && (is_compat || has_own_number(kernel->compat, number))
		       ? kernel->compat
		       : kernel;
}

char *ksym_abi_call_name(const struct ksym_abi *abi, int64_t number)
{
	uint64_t recent = (uint64_t)number - abi->first_number - FIRST_RECENT_CALL;

	/* libseccomp has negative numbers of its own. */
	if (!abi->seccomp_arch || number < abi->first_number || number > INT32_MAX)
		return NULL;
	if (recent < ARRAY_SIZE(recent_calls))
		return strdup(recent_calls[recent]);
	for (size_t i = 0; i < ARRAY_SIZE(recent_own_calls); i++) {
		if (abi == &abis[recent_own_calls[i].abi] && number == recent_own_calls[i].number)
			return strdup(recent_own_calls[i].name);
	}
	return seccomp_syscall_resolve_num_arch(abi->seccomp_arch, (int)number);
}

bool ksym_abi_any_call_matches(const char *pattern)
{
	if (ksym_starts_with(pattern, "syscall_") ||
	    seccomp_syscall_resolve_name(pattern) != __NR_SCMP_ERROR)
		return true;
	for (const struct ksym_abi *abi = abis; abi < abis + ARRAY_SIZE(abis); abi++) {
		for (uint32_t i = 0; i < KSYM_ABI_NUMBERS; i++) {
			KSYM_AUTO(ksym_freep)
			char *name = ksym_abi_call_name(abi, abi->first_number + i);

			if (name && !fnmatch(pattern, name, 0))
				return true;
		}
	}
	return false;
}

/* The host's number for an error, or 0. */
static int host_errno(const struct ksym_abi *abi, int number)
{
	if (number <= ERANGE)
		return number;
	if (abi->family == KSYM_FAMILY_MIPS)
		return number == 1133				  ? EDQUOT
		       : (size_t)number < ARRAY_SIZE(mips_errors) ? mips_errors[number]
								  : 0;
	/* All other known ABIs have the generic numbers, and so must the host. */
	return abi->family && ENOMSG == 42 ? number : 0;
}

struct ksym_errno ksym_abi_errno(const struct ksym_abi *abi, int number)
{
	if ((size_t)number - FIRST_INTERNAL_ERRNO < ARRAY_SIZE(internal_errors))
		return internal_errors[number - FIRST_INTERNAL_ERRNO];
	if (abi->family == KSYM_FAMILY_POWERPC && number == 58)
		return (struct ksym_errno){ "EDEADLOCK", strerrordesc_np(EDEADLK) };
	number = host_errno(abi, number);
	if (!number)
		return (struct ksym_errno){ 0 };
	return (struct ksym_errno){ strerrorname_np(number), strerrordesc_np(number) };
}
