// SPDX-License-Identifier: MIT
/* Runs a real-mode guest under KVM whose exits are known. */
#include <fcntl.h>
#include <linux/kvm.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

/* clang-format off */
static const unsigned char code[] = {
	0xb9, 30, 0,		/* mov $30, %cx */
	0xe6, 0x80,		/* 1: out %al, $0x80 */
	0xe2, 0xfc,		/* loop 1b */
	0xe4, 0x71,		/* in $0x71, %al */
	0xa2, 0x40, 0x80,	/* mov %al, 0x8040 */
	0xa0, 0x44, 0x80,	/* mov 0x8044, %al */
	0x0f, 0xa2,		/* cpuid */
	0xf4,			/* hlt */
};
/* clang-format on */

int main(void)
{
	int kvm = open("/dev/kvm", O_RDWR), vm = ioctl(kvm, KVM_CREATE_VM, 0), vcpu;
	void *memory = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct kvm_userspace_memory_region region = { .memory_size = 4096,
						      .userspace_addr = (unsigned long)memory };
	struct kvm_sregs segments;
	struct kvm_run *run;

	memcpy(memory, code, sizeof(code));
	ioctl(vm, KVM_SET_USER_MEMORY_REGION, &region);
	vcpu = ioctl(vm, KVM_CREATE_VCPU, 0);
	run = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, vcpu, 0);
	ioctl(vcpu, KVM_GET_SREGS, &segments);
	segments.cs.base = segments.cs.selector = 0;
	ioctl(vcpu, KVM_SET_SREGS, &segments);
	ioctl(vcpu, KVM_SET_REGS, &(struct kvm_regs){ .rflags = 2 });
	while (!ioctl(vcpu, KVM_RUN, 0)) {
		if (run->exit_reason != KVM_EXIT_IO && run->exit_reason != KVM_EXIT_MMIO)
			return run->exit_reason != KVM_EXIT_HLT;
		if (run->exit_reason == KVM_EXIT_IO && run->io.direction == KVM_EXIT_IO_IN)
			usleep(50000);
	}
	return 1;
}
