const URGENCY = ['running', 'paused_quota', 'failed', 'pending', 'verified'];

/** At most so many tasks of a large plan, in its order. Finished ones are left out first, and then the later pending ones. */
export function tasksInFocus<Task extends { status: string }>(tasks: Task[], most: number): Task[] {
  const byInterest = tasks.toSorted((one, other) => URGENCY.indexOf(one.status) - URGENCY.indexOf(other.status));
  const kept = new Set(byInterest.slice(0, most));
  return tasks.filter((task) => kept.has(task));
}
