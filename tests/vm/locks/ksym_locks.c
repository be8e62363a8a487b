// SPDX-License-Identifier: MIT
/* On load, a thread on CPU 1 waits three times for each of four locks, at least 20 ms each time. */
#include <linux/delay.h>
#include <linux/kthread.h>
#include <linux/module.h>
#include <linux/percpu.h>
#include <linux/semaphore.h>

#define ROUNDS 3
#define HOLD_MS 20

/* Each starts with its lock, so the two have one address. */
struct shelf {
	struct mutex lock;
	long items;
};

struct queue {
	rwlock_t guard;
	long length;
};

static struct shelf shelves[4];
static DEFINE_PER_CPU(struct queue, queues);
static DECLARE_RWSEM(index_sem);
static struct semaphore gate;
static DECLARE_COMPLETION(done);
static bool started;

static noinline void stock_shelf(void)
{
	mutex_lock(&shelves[2].lock);
	mutex_unlock(&shelves[2].lock);
}

static noinline void read_index(void)
{
	down_read(&index_sem);
	up_read(&index_sem);
}

static noinline void pass_gate(void)
{
	down(&gate);
	up(&gate);
}

static noinline void drain_queue(void)
{
	write_lock(&per_cpu(queues, 1).guard);
	write_unlock(&per_cpu(queues, 1).guard);
}

static int run_waiter(void *take)
{
	WRITE_ONCE(started, true);
	((void (*)(void))take)();
	kthread_complete_and_exit(&done, 0);
}

static struct task_struct *make_waiter(void (*take)(void))
{
	struct task_struct *waiter = kthread_create(run_waiter, take, "waiter");

	BUG_ON(IS_ERR(waiter));
	kthread_bind(waiter, 1);
	started = false;
	return waiter;
}

static void let_sleep(void (*take)(void))
{
	struct task_struct *waiter = make_waiter(take);

	wake_up_process(waiter);
	while (!READ_ONCE(started) || task_is_running(waiter))
		msleep(1);
	msleep(HOLD_MS);
}

static void let_spin(rwlock_t *lock)
{
	struct task_struct *waiter = make_waiter(drain_queue);

	write_lock(lock);
	wake_up_process(waiter);
	while (!arch_spin_is_locked(&lock->raw_lock.wait_lock))
		cpu_relax();
	for (ktime_t end = ktime_add_ms(ktime_get(), HOLD_MS); ktime_before(ktime_get(), end);)
		cpu_relax();
	write_unlock(lock);
}

/* Must run on CPU 0. */
static int __init locks_load(void)
{
	mutex_init(&shelves[2].lock);
	rwlock_init(&per_cpu(queues, 1).guard);
	sema_init(&gate, 1);
	for (int i = 0; i < ROUNDS; i++) {
		mutex_lock(&shelves[2].lock);
		let_sleep(stock_shelf);
		mutex_unlock(&shelves[2].lock);
		wait_for_completion(&done);

		down_write(&index_sem);
		let_sleep(read_index);
		up_write(&index_sem);
		wait_for_completion(&done);

		down(&gate);
		let_sleep(pass_gate);
		up(&gate);
		wait_for_completion(&done);

		let_spin(&per_cpu(queues, 1).guard);
		wait_for_completion(&done);
	}
	return 0;
}

static void __exit locks_unload(void)
{
}

module_init(locks_load);
module_exit(locks_unload);
MODULE_DESCRIPTION("Contended locks for the tests of ksym");
MODULE_LICENSE("Dual MIT/GPL");
