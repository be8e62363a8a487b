// SPDX-License-Identifier: MIT
#include "analysis/syscall/signature.h"

#include <inttypes.h>

/*
 * An argument is NAME[:TYPE], with the kernel's name. TYPE is one of `types`, or a set of
 * constants.c after '|' for flags or '=' for a choice. Without one it is shown in hexadecimal.
 * A call's name may have "@ABI" after it. The first row that fits counts.
 */
struct signature {
	const char *names, *args;
	enum ksym_syscall_effect effect;
};

static const char *const types[] = {
	[KSYM_ARG_HEX] = "",	   [KSYM_ARG_INT] = "int",
	[KSYM_ARG_SIZE] = "size",  [KSYM_ARG_LONG] = "long",
	[KSYM_ARG_OFFSET] = "off", [KSYM_ARG_FD] = "fd",
	[KSYM_ARG_DIRFD] = "dir",  [KSYM_ARG_STRING] = "str",
	[KSYM_ARG_MODE] = "mode",  [KSYM_ARG_CREATE_MODE] = "newmode",
};

/* clang-format off */
static const struct signature signatures[] = {
	/* Descriptors */
	{ "open", "filename:str flags:=open mode:newmode", KSYM_EFFECT_OPEN },
	{ "openat", "dfd:dir filename:str flags:=open mode:newmode", KSYM_EFFECT_OPEN },
	{ "openat2", "dfd:dir filename:str how usize:size", KSYM_EFFECT_OPEN },
	{ "creat", "pathname:str mode:mode", KSYM_EFFECT_OPEN },
	{ "close", "fd:fd", KSYM_EFFECT_CLOSE },
	{ "close_range", "fd:int max_fd:int flags:|close_range", KSYM_EFFECT_CLOSE_RANGE },
	{ "dup", "fildes:fd", KSYM_EFFECT_DUP },
	{ "dup2", "oldfd:fd newfd:fd", KSYM_EFFECT_DUP },
	{ "dup3", "oldfd:fd newfd:fd flags:|fd_flags", KSYM_EFFECT_DUP },
	{ "fcntl fcntl64", "fd:fd cmd:=fcntl arg", KSYM_EFFECT_FCNTL },
	{ "ioctl", "fd:fd cmd:=ioctl arg", KSYM_EFFECT_IOCTL },
	{ "pipe", "fildes" },
	{ "pipe2", "fildes flags:|fd_flags" },
	{ "memfd_create", "uname:str flags", KSYM_EFFECT_NEW_FD },
	{ "eventfd", "count:int", KSYM_EFFECT_NEW_FD },
	{ "eventfd2", "count:int flags:|fd_flags", KSYM_EFFECT_NEW_FD },
	{ "epoll_create", "size:int", KSYM_EFFECT_NEW_FD },
	{ "epoll_create1 inotify_init1 userfaultfd", "flags:|fd_flags", KSYM_EFFECT_NEW_FD },
	{ "inotify_init", "", KSYM_EFFECT_NEW_FD },
	{ "timerfd_create", "clockid:=clock flags:|fd_flags", KSYM_EFFECT_NEW_FD },
	{ "signalfd4", "ufd:fd user_mask sizemask:size flags:|fd_flags", KSYM_EFFECT_NEW_FD },
	{ "pidfd_open", "pid:int flags", KSYM_EFFECT_NEW_FD },
	{ "io_uring_setup", "entries:int params", KSYM_EFFECT_NEW_FD },
	{ "perf_event_open", "attr_uptr pid:int cpu:int group_fd:fd flags", KSYM_EFFECT_NEW_FD },

	/* Reading and writing */
	{ "read write", "fd:fd buf count:size" },
	{ "pread64 pwrite64", "fd:fd buf count:size pos:off" },
	{ "readv writev", "fd:fd vec vlen:size" },
	{ "preadv pwritev", "fd:fd vec vlen:size pos_l:size pos_h:size" },
	{ "preadv2 pwritev2", "fd:fd vec vlen:size pos_l:long pos_h:long flags" },
	{ "lseek", "fd:fd offset:long whence:=whence" },
	{ "_llseek", "fd:fd offset_high:size offset_low:size result whence:=whence" },
	{ "sendfile sendfile64", "out_fd:fd in_fd:fd offset count:size" },
	{ "splice copy_file_range", "fd_in:fd off_in fd_out:fd off_out len:size flags" },
	{ "tee", "fdin:fd fdout:fd len:size flags" },
	{ "fsync fdatasync syncfs fchdir", "fd:fd" },
	{ "flock", "fd:fd cmd:|flock" },
	{ "ftruncate", "fd:fd length:long" },
	{ "ftruncate64", "fd:fd length:off" },
	{ "fallocate", "fd:fd mode offset:off len:off" },
	{ "readahead", "fd:fd offset:off count:size" },
	{ "fadvise64@mips-o32", "fd:fd offset:off len:off" },
	{ "fadvise64", "fd:fd offset:off len:size advice:int" },
	{ "getdents getdents64", "fd:fd dirent count:int" },
	{ "io_uring_enter", "fd:fd to_submit:int min_complete:int flags argp argsz:size" },
	{ "io_submit", "ctx_id nr:long iocbpp" },
	{ "io_getevents", "ctx_id min_nr:long nr:long events timeout" },

	/* Files */
	{ "stat lstat stat64 lstat64", "filename:str statbuf" },
	{ "fstat fstat64", "fd:fd statbuf" },
	{ "newfstatat fstatat64", "dfd:dir filename:str statbuf flag:|at_flags" },
	{ "statx", "dfd:dir filename:str flags:|at_flags mask buffer" },
	{ "statfs", "pathname:str buf" },
	{ "statfs64", "pathname:str sz:size buf" },
	{ "fstatfs", "fd:fd buf" },
	{ "fstatfs64", "fd:fd sz:size buf" },
	{ "access", "filename:str mode:=access" },
	{ "faccessat", "dfd:dir filename:str mode:=access" },
	{ "faccessat2", "dfd:dir filename:str mode:=access flags:|access_flags" },
	{ "readlink", "path:str buf bufsiz:int" },
	{ "readlinkat", "dfd:dir pathname:str buf bufsiz:int" },
	{ "getcwd", "buf size:size" },
	{ "chdir chroot", "filename:str" },
	{ "mkdir", "pathname:str mode:mode" },
	{ "mkdirat", "dfd:dir pathname:str mode:mode" },
	{ "mknod", "filename:str mode:mode dev" },
	{ "mknodat", "dfd:dir filename:str mode:mode dev" },
	{ "rmdir unlink", "pathname:str" },
	{ "unlinkat", "dfd:dir pathname:str flag:|unlink" },
	{ "rename link symlink", "oldname:str newname:str" },
	{ "renameat", "olddfd:dir oldname:str newdfd:dir newname:str" },
	{ "renameat2", "olddfd:dir oldname:str newdfd:dir newname:str flags:|rename" },
	{ "linkat", "olddfd:dir oldname:str newdfd:dir newname:str flags:|at_flags" },
	{ "symlinkat", "oldname:str newdfd:dir newname:str" },
	{ "chmod", "filename:str mode:mode" },
	{ "fchmod", "fd:fd mode:mode" },
	{ "fchmodat", "dfd:dir filename:str mode:mode" },
	{ "fchmodat2", "dfd:dir filename:str mode:mode flags:|at_flags" },
	{ "chown lchown chown32 lchown32", "filename:str user:int group:int" },
	{ "fchown fchown32", "fd:fd user:int group:int" },
	{ "fchownat", "dfd:dir filename:str user:int group:int flag:|at_flags" },
	{ "umask", "mask:mode" },
	{ "truncate", "path:str length:long" },
	{ "truncate64", "path:str length:off" },
	{ "utime utimes", "filename:str times" },
	{ "futimesat", "dfd:dir filename:str utimes" },
	{ "utimensat utimensat_time64", "dfd:dir filename:str utimes flags:|at_flags" },
	{ "getxattr lgetxattr", "pathname:str name:str value size:size" },
	{ "fgetxattr", "fd:fd name:str value size:size" },
	{ "setxattr lsetxattr", "pathname:str name:str value size:size flags" },
	{ "fsetxattr", "fd:fd name:str value size:size flags" },
	{ "listxattr llistxattr", "pathname:str list size:size" },
	{ "flistxattr", "fd:fd list size:size" },
	{ "removexattr lremovexattr", "pathname:str name:str" },
	{ "fremovexattr", "fd:fd name:str" },
	{ "inotify_add_watch", "fd:fd pathname:str mask" },
	{ "name_to_handle_at", "dfd:dir name:str handle mnt_id flag:|at_flags" },
	{ "mount", "dev_name:str dir_name:str type:str flags:|mount data" },
	{ "umount2", "name:str flags" },
	{ "pivot_root", "new_root:str put_old:str" },
	{ "open_tree", "dfd:dir filename:str flags", KSYM_EFFECT_NEW_FD },
	{ "move_mount", "from_dfd:dir from_pathname:str to_dfd:dir to_pathname:str flags" },
	{ "fsopen", "fs_name:str flags", KSYM_EFFECT_NEW_FD },
	{ "swapon", "specialfile:str swap_flags" },
	{ "swapoff", "specialfile:str" },
	{ "finit_module", "fd:fd uargs flags" },
	{ "delete_module", "name_user:str flags" },

	/* Memory. The oldest mmap and select take one structure. */
	{ "mmap@i386 mmap@s390 mmap@s390x mmap2@s390", "arg", KSYM_EFFECT_ADDRESS },
	{ "mmap", "addr len:size prot:=prot flags:|map fd:fd off", KSYM_EFFECT_ADDRESS },
	{ "mmap2", "addr len:size prot:=prot flags:|map fd:fd pgoff", KSYM_EFFECT_ADDRESS },
	{ "munmap mlock munlock", "addr len:size" },
	{ "mprotect", "start len:size prot:=prot" },
	{ "mremap", "addr old_len:size new_len:size flags:|mremap new_addr", KSYM_EFFECT_ADDRESS },
	{ "madvise", "start len_in:size behavior:=madvise" },
	{ "msync", "start len:size flags:|msync" },
	{ "brk", "brk", KSYM_EFFECT_ADDRESS },
	{ "shmat", "shmid:int shmaddr shmflg", KSYM_EFFECT_ADDRESS },

	/* Processes. The order of clone's later arguments differs between architectures. */
	{ "fork vfork", "", KSYM_EFFECT_FORK },
	{ "clone@s390 clone@s390x", "newsp clone_flags:|clone", KSYM_EFFECT_FORK },
	{ "clone", "clone_flags:|clone newsp", KSYM_EFFECT_FORK },
	{ "clone3", "uargs size:size", KSYM_EFFECT_FORK },
	{ "execve", "filename:str argv envp", KSYM_EFFECT_EXEC },
	{ "execveat", "fd:dir filename:str argv envp flags:|at_flags", KSYM_EFFECT_EXEC },
	{ "exit exit_group", "error_code:int", KSYM_EFFECT_EXIT },
	{ "wait4", "upid:int stat_addr options:|wait ru" },
	{ "waitpid", "pid:int stat_addr options:|wait" },
	{ "waitid", "which:int upid:int infop options:|wait ru" },
	{ "unshare", "unshare_flags:|clone", KSYM_EFFECT_UNSHARE },
	{ "setns", "fd:fd flags:|clone" },
	{ "getpid getppid gettid getpgrp getuid geteuid getgid getegid getuid32 geteuid32 getgid32 "
	  "getegid32 setsid sched_yield pause sync restart_syscall", "" },
	{ "getpgid getsid sched_getscheduler", "pid:int" },
	{ "setpgid", "pid:int pgid:int" },
	{ "setuid setuid32", "uid:int" },
	{ "setgid setgid32", "gid:int" },
	{ "getgroups setgroups", "gidsetsize:int grouplist" },
	{ "prctl", "option:=prctl arg2 arg3 arg4 arg5" },
	{ "arch_prctl", "option arg2" },
	{ "set_tid_address", "tidptr" },
	{ "set_robust_list", "head len:size" },
	{ "rseq", "rseq rseq_len:int flags sig" },
	{ "getrlimit ugetrlimit setrlimit", "resource:=rlimit rlim" },
	{ "prlimit64", "pid:int resource:=rlimit new_rlim old_rlim" },
	{ "getrusage", "who:int ru" },
	{ "sched_getaffinity sched_setaffinity", "pid:int len:int user_mask_ptr" },
	{ "uname", "name" },
	{ "sysinfo", "info" },
	{ "getrandom", "ubuf len:size flags:|random" },
	{ "landlock_create_ruleset", "attr size:size flags:int" },
	{ "landlock_add_rule", "ruleset_fd:fd rule_type:=landlock rule_attr flags:int" },
	{ "landlock_restrict_self", "ruleset_fd:fd flags:int" },
	{ "bpf", "cmd:int uattr size:int" },

	/* Signals */
	{ "rt_sigaction", "sig:=signal act oact sigsetsize:size" },
	{ "rt_sigprocmask", "how:=sigmask nset oset sigsetsize:size" },
	{ "rt_sigreturn sigreturn", "", KSYM_EFFECT_SIGRETURN },
	{ "rt_sigsuspend", "unewset sigsetsize:size" },
	{ "rt_sigtimedwait rt_sigtimedwait_time64", "uthese uinfo uts sigsetsize:size" },
	{ "sigaltstack", "uss uoss" },
	{ "kill tkill", "pid:int sig:=signal" },
	{ "tgkill", "tgid:int pid:int sig:=signal" },
	{ "pidfd_send_signal", "pidfd:fd sig:=signal info flags" },

	/* Waiting and time */
	{ "futex futex_time64", "uaddr op:=futex val:int utime uaddr2 val3", KSYM_EFFECT_FUTEX },
	{ "poll", "ufds nfds:int timeout_msecs:int" },
	{ "ppoll ppoll_time64", "ufds nfds:int tsp sigmask sigsetsize:size" },
	{ "select@i386", "arg" },
	{ "select _newselect", "n:int inp outp exp tvp" },
	{ "pselect6 pselect6_time64", "n:int inp outp exp tsp sig" },
	{ "epoll_ctl", "epfd:fd op:=epoll fd:fd event" },
	{ "epoll_wait", "epfd:fd events maxevents:int timeout:int" },
	{ "epoll_pwait", "epfd:fd events maxevents:int timeout:int sigmask sigsetsize:size" },
	{ "epoll_pwait2", "epfd:fd events maxevents:int timeout sigmask sigsetsize:size" },
	{ "nanosleep", "rqtp rmtp" },
	{ "clock_nanosleep clock_nanosleep_time64", "which_clock:=clock flags:|timer rqtp rmtp" },
	{ "clock_gettime clock_gettime64 clock_getres", "which_clock:=clock tp" },
	{ "gettimeofday", "tv tz" },
	{ "alarm", "seconds:int" },
	{ "setitimer", "which:=itimer value ovalue" },
	{ "timerfd_settime timerfd_settime64", "ufd:fd flags:|timer utmr otmr" },

	/* Sockets */
	{ "socket", "family:=family type:|socket protocol:int", KSYM_EFFECT_NEW_FD },
	{ "socketpair", "family:=family type:|socket protocol:int usockvec" },
	{ "bind", "fd:fd umyaddr addrlen:int" },
	{ "connect", "fd:fd uservaddr addrlen:int" },
	{ "listen", "fd:fd backlog:int" },
	{ "accept", "fd:fd upeer_sockaddr upeer_addrlen", KSYM_EFFECT_NEW_FD },
	{ "accept4", "fd:fd upeer_sockaddr upeer_addrlen flags:|fd_flags", KSYM_EFFECT_NEW_FD },
	{ "getsockname getpeername", "fd:fd usockaddr usockaddr_len" },
	{ "send recv", "fd:fd buff len:size flags:|message" },
	{ "sendto", "fd:fd buff len:size flags:|message addr addr_len:int" },
	{ "recvfrom", "fd:fd ubuf size:size flags:|message addr addr_len" },
	{ "sendmsg recvmsg", "fd:fd msg flags:|message" },
	{ "sendmmsg", "fd:fd mmsg vlen:int flags:|message" },
	{ "recvmmsg recvmmsg_time64", "fd:fd mmsg vlen:int flags:|message timeout" },
	{ "setsockopt", "fd:fd level:int optname:int optval optlen:int" },
	{ "getsockopt", "fd:fd level:int optname:int optval optlen" },
	{ "shutdown", "fd:fd how:=shutdown" },
};

static const struct signature unknown = { "", "arg0 arg1 arg2 arg3 arg4 arg5" };
/* clang-format on */

static bool names_call(const char *names, const struct ksym_syscall *call)
{
	size_t len = strlen(call->name), abi_len = strlen(call->abi->name);

	for (const char *at = names; (at = strstr(at, call->name)); at++) {
		const char *end = at + len;

		if (*end == '@' && !strncmp(end + 1, call->abi->name, abi_len))
			end += 1 + abi_len;
		if ((at == names || at[-1] == ' ') && (!*end || *end == ' '))
			return true;
	}
	return false;
}

static void set_type(struct ksym_syscall_arg *arg, const char *type)
{
	if (*type == '|' || *type == '=') {
		arg->constants = ksym_constants_find(type + 1);
		arg->type = *type == '|' ? KSYM_ARG_FLAGS : KSYM_ARG_CHOICE;
		return;
	}
	while (!ksym_streq(types[arg->type], type))
		arg->type++;
}

static void add_args(struct ksym_syscall *call, char *words)
{
	unsigned int index = 0;

	for (char *word; (word = strsep(&words, " ")) && *word;) {
		struct ksym_syscall_arg arg = { strsep(&word, ":") };
		bool is_pair;

		set_type(&arg, word ?: "");
		is_pair = arg.type == KSYM_ARG_OFFSET && call->abi->is_32;
		index += is_pair && call->abi->aligns_pairs ? index & 1 : 0;
		arg.index = (uint8_t)index;
		index += 1 + is_pair;
		if (index > KSYM_SYSCALL_ARGS)
			return;
		call->strings |= (arg.type == KSYM_ARG_STRING) << arg.index;
		call->descriptors |= (arg.type == KSYM_ARG_FD || arg.type == KSYM_ARG_DIRFD)
				     << arg.index;
		call->args[call->arg_count++] = arg;
	}
}

struct ksym_syscall *ksym_syscall_describe(const struct ksym_abi *abi, int64_t number,
					   struct ksym_arena *arena)
{
	KSYM_AUTO(ksym_freep) char *name = ksym_abi_call_name(abi, number);
	struct ksym_syscall *call = ksym_arena_alloc(arena, sizeof(*call));
	const struct signature *signature = &unknown;
	char *words;

	if (!call)
		return NULL;
	call->abi = abi;
	call->number = number;
	call->name = name ? ksym_arena_strdup(arena, name)
			  : ksym_arena_printf(arena, "syscall_%" PRId64, number);
	if (!call->name)
		return NULL;
	for (size_t i = 0; name && i < ARRAY_SIZE(signatures) && signature == &unknown; i++) {
		if (names_call(signatures[i].names, call))
			signature = &signatures[i];
	}
	call->effect = signature->effect;
	words = ksym_arena_strdup(arena, signature->args);
	if (!words)
		return NULL;
	add_args(call, words);
	return call;
}
