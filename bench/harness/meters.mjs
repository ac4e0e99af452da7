// What is measured. A meter readies one subject for one workload, and gives a function that takes one sample.
// A sample's `cost` is in the meter's unit, and less is better.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { generator } from './loads.mjs';
import { native } from './native.mjs';
import { run } from './processes.mjs';
import { firstAnswer } from './subjects.mjs';

const WARM_UP_SLICES = 4;
const cpuMicroseconds = async (pid) => (await run(native('cpu-time'), pid)) / 1000;
const residentBytes = (pid) => 1024 * /^Rss:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/smaps_rollup`, 'utf8'))[1];

async function warmedUp(trial) {
  const { workload, parameters, seconds } = trial;
  const started = await trial.start();
  const work = await workload.load(started, parameters);
  for (let slice = 0; slice < (workload.warmUpSlices ?? WARM_UP_SLICES); slice++)
    await work(Math.min(2 * seconds, 0.2));
  return { ...started, work };
}

async function sample({ workload, parameters }, server, work) {
  await workload.beforeSlice?.(parameters);
  const before = await cpuMicroseconds(server.pid);
  const { count, seconds, p99 } = await work();
  const used = (await cpuMicroseconds(server.pid)) - before;
  const operations = count * (workload.operationsPerCount ?? 1);
  return { cost: used / operations, rate: operations / seconds, p99 };
}

/** CPU time of the whole process, user and kernel, per operation. A headline workload is run under both loads. */
export const cpu = {
  unit: 'µs',
  heading: 'CPU per operation',
  async ready(trial) {
    const { server, work } = await warmedUp(trial);
    return async () => {
      const sleeping = await sample(trial, server, () => work(trial.seconds));
      if (!trial.workload.headline || !work.polling) return sleeping;
      const polling = await sample(trial, server, () => work.polling(trial.seconds));
      return { ...sleeping, pollingCost: polling.cost };
    };
  },
};

/** The same over a new process's first second of work, most of which runs before the compiler has optimised it. */
export const firstSecond = {
  ...cpu,
  rounds: 1,
  async ready(trial) {
    const started = await trial.start();
    const work = await trial.workload.load(started, trial.parameters);
    return () => sample(trial, started.server, () => work(10 * trial.seconds));
  },
};

/** The growth of resident memory per connection, once each has made one exchange. No collection is forced. */
export const memory = (connections) => ({
  unit: 'bytes',
  heading: 'Resident memory per connection',
  rounds: 1,
  async ready(trial) {
    const started = await trial.start();
    await generator({ connections: 1 })(started, trial.parameters);
    const before = residentBytes(started.server.pid);
    await generator({ connections })(started, trial.parameters);
    await sleep(500);
    const cost = (residentBytes(started.server.pid) - before) / connections;
    await trial.stop();
    return () => ({ cost });
  },
});

/** System calls of all threads per operation, as `strace -c` counts them. */
export const systemCalls = {
  unit: 'calls',
  heading: 'System calls per operation',
  rounds: 1,
  async ready(trial) {
    const { server, work, spawn } = await warmedUp(trial);
    const tracer = spawn(['sh', '-c', 'exec strace -c -f -U calls,name -p "$0" 2>&1', server.pid]);
    const greeting = await tracer.line();
    if (!greeting.includes('attached')) throw new Error(greeting);
    const { count } = await work(trial.seconds);
    tracer.stop('SIGINT');
    let total = null;
    while (!total) total = /(\d+) total/.exec(await tracer.line());
    await trial.stop();
    return () => ({ cost: total[1] / count });
  },
};

/** The time from the start of `import('anyloop')` until a loop is listening, in a new process each time. */
export const startUp = {
  unit: 'ms',
  heading: 'Time',
  ready:
    ({ subject }) =>
    async () => ({ cost: (await firstAnswer(subject.launch('importAndListen', {}, 'start-up'))).milliseconds }),
};
