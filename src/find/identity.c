// SPDX-License-Identifier: MIT
#include "find/identity.h"

#include <stdarg.h>

struct ksym_check_result ksym_check_result_make(enum ksym_trust trust, const char *format, ...)
{
	struct ksym_check_result check = { .trust = trust };
	va_list args;

	va_start(args, format);
	vsnprintf(check.why, sizeof(check.why), format, args);
	va_end(args);
	return check;
}

static bool is_known(const struct ksym_arch *arch)
{
	return arch && arch->elf_machine;
}

struct ksym_check_result ksym_identity_check(const struct ksym_identity *ran,
					     const struct ksym_identity *file)
{
	const struct ksym_build_id *id = &file->build_id;

	if (ksym_build_id_equal(id, &ran->build_id))
		return ksym_check_result_make(KSYM_TRUST_VERIFIED, "build id %s matches",
					      ksym_build_id_format(id).hex);
	if (ran->build_id.size && (id->size || file->lacks_build_id))
		return ksym_check_result_make(
			KSYM_TRUST_REJECTED, "it has %s%s, but the code that ran has %s",
			id->size ? "build id " : "no build id", ksym_build_id_format(id).hex,
			ksym_build_id_format(&ran->build_id).hex);
	if (file->release && ran->release && !ksym_streq(file->release, ran->release))
		return ksym_check_result_make(
			KSYM_TRUST_REJECTED,
			"it is for release %.100s, but the kernel that ran is %.100s",
			file->release, ran->release);
	if (is_known(file->arch) && is_known(ran->arch) && file->arch != ran->arch)
		return ksym_check_result_make(KSYM_TRUST_REJECTED,
					      "it is for %s, but the kernel ran on %s",
					      file->arch->name, ran->arch->name);
	return ksym_check_result_make(KSYM_TRUST_UNREFUTED,
				      "no build id to compare, and nothing else disagrees");
}

bool ksym_file_is_usable(const struct ksym_symbol_opts *opts, enum ksym_origin origin,
			 enum ksym_trust trust)
{
	if (trust == KSYM_TRUST_VERIFIED)
		return true;
	if (origin == KSYM_ORIGIN_FOUND || trust == KSYM_TRUST_NONE)
		return false;
	return trust == KSYM_TRUST_UNREFUTED || opts->trust_symbols;
}
