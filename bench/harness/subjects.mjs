// Who is measured, and how each one's programs are started.
import { join } from 'node:path';
import { freePort } from '../../test/support/daemons.mjs';
import { benchFolder, native } from './native.mjs';
import { cores, Process, run } from './processes.mjs';

/** The script that runs any JavaScript program. */
const programsMain = join(benchFolder, 'programs/main.mjs');

const rig = (name) => [join(benchFolder, '../scripts/node-on'), name];
const nodes = [
  { suffix: '', runtime: `Node ${process.versions.node.split('.')[0]}`, executable: [process.execPath] },
  { suffix: '@26', runtime: 'Node 26', executable: rig('node26') },
];

/** A subject whose programs are the exports of programs/`family`.mjs. */
function scripted(family, executable, env) {
  const launch = (program, parameters, module = family) => {
    return new Process(cores.subject, [...executable, programsMain, module, program, JSON.stringify(parameters)], env);
  };
  return { family, launch, about: () => firstAnswer(launch('about', {})) };
}

/** A hand-written C server. It is started to see whether the kernel allows it. */
function compiled(backend) {
  const launch = (program, { path = '' }) =>
    new Process(cores.subject, [native(`${program === 'udpEcho' ? 'udp' : backend}-server`), program, path]);
  const about = () => firstAnswer(launch('echo', {})).then(() => ({}));
  return { name: `c-${backend}`, label: `C, ${backend}`, family: `c-${backend}`, launch, about };
}

function anyloop(backend, { suffix, runtime, executable }, { stall } = {}) {
  const env = { ANYLOOP_BACKEND: backend, BENCH_STALL_REPORTS: stall ? '1' : '' };
  return {
    name: `${stall ? 'stall' : backend.replace('node', 'node-backend')}${suffix}`,
    label: `anyloop, ${stall ? 'stall reports' : backend}, ${runtime}`,
    ...scripted('anyloop', executable, env),
  };
}

const redis = {
  name: 'redis',
  label: 'Redis',
  family: 'redis',
  about: async () => ({ version: /v=(\S+)/.exec(await run('redis-server', '--version'))[1] }),
  async launch() {
    const port = await freePort();
    const server = new Process(cores.subject, ['redis-server', '--bind', '127.0.0.1', '--port', port, '--save', '']);
    const answer = async () => {
      while (!(await server.line()).includes('Ready to accept'));
      return { port };
    };
    return Object.assign(server, { answer });
  },
};

/** What a short-lived process prints first. */
export const firstAnswer = (child) => child.answer().finally(() => child.stop());

/** Every subject. */
export const subjects = [
  ...nodes.flatMap((node) => [anyloop('uring', node), anyloop('epoll', node)]),
  anyloop('auto', nodes[0], { stall: true }),
  ...['poll', 'select', 'node'].map((backend) => anyloop(backend, nodes[0])),
  ...nodes.map(({ suffix, runtime, executable }) => ({
    name: `node${suffix.slice(1)}`,
    label: runtime,
    ...scripted('node', executable),
  })),
  {
    name: 'by-hand',
    label: 'A parser by hand',
    ...scripted('by-hand', nodes[0].executable, { ANYLOOP_BACKEND: 'auto' }),
  },
  { name: 'bun', label: 'Bun', ...scripted('bun', rig('bun')) },
  { name: 'deno', label: 'Deno', ...scripted('deno', [...rig('deno'), '--unstable-net']) },
  compiled('uring'),
  compiled('epoll'),
  redis,
];

/** The backend that `auto` picks here. */
export async function defaultBackend() {
  return (await anyloop('auto', nodes[0]).about()).backend;
}
