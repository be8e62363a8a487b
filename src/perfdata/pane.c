// SPDX-License-Identifier: MIT
#include "perfdata/pane.h"

bool ksym_pane_slide(struct ksym_pane *pane, int fd, uint64_t offset, uint64_t end)
{
	ssize_t got;

	if (!pane->bytes && !(pane->bytes = malloc(KSYM_PANE_SIZE)))
		return false;
	got = pread(fd, pane->bytes, KSYM_MIN(end - offset, (uint64_t)KSYM_PANE_SIZE),
		    (off_t)offset);
	pane->offset = offset;
	pane->size = (size_t)KSYM_MAX(got, 0);
	return true;
}

void ksym_pane_free(struct ksym_pane *pane)
{
	free(pane->bytes);
	*pane = (struct ksym_pane){ 0 };
}
