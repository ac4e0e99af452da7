// The anyloop-soak command.
import { inspect, parseArgs } from 'node:util';
import { type InetAddress, unsupportedError } from '@anyloop/core';
import { type Ending, parseCount, runCommand } from './runner/command.js';
import { loadSubject } from './runner/subject.js';
import { Clients } from './soak/clients.js';
import { findLeaks, type Sample, takeSample } from './soak/sample.js';
import { soakServer } from './soak/server.js';
import { Context } from './toolkit/context.js';

const USAGE = `Holds many loopback connections through churn, resets, aborts and slow readers, and checks every byte.

Usage: anyloop-soak --backend <name or module> [options]

  --backend <backend>   as for anyloop-conformance (default: auto)
  --seconds <n>         how long to run (default: 600)
  --connections <n>     how many to keep open; the limit on descriptors must be higher (default: 10000)
  --rate <n>            exchanges a second, over all connections (default: 1000)

Exits with 0 if nothing was lost or leaked, 1 if something was, and 2 if it could not run.`;

const SAMPLES = 10;
const SIDES = ['client', 'server'] as const;

type Samples = Record<(typeof SIDES)[number], Sample>;
type Plan = Record<'seconds' | 'connections' | 'rate', number>;

function print(label: string, samples: Samples): Samples {
  const describe = ({ sockets, descriptors, live, resident }: Sample) =>
    `${sockets} sockets, ${descriptors} descriptors, ${live.toFixed(1)} MiB live, ${resident.toFixed(0)} resident`;
  console.log(`${label.padStart(6)}  ${SIDES.map((side) => `${side}: ${describe(samples[side])}`).join('  |  ')}`);
  return samples;
}

/** Gives what has leaked, or rejects if a byte was lost. */
async function soak(t: Context, { seconds, connections, rate }: Plan): Promise<string[]> {
  const server = t.spawn(soakServer, undefined);
  const address = await server.next<InetAddress>();
  const control = await t.loop.connect(address);
  const sample = async (): Promise<Samples> => {
    void control.write('?');
    return { server: await server.next<Sample>(), client: takeSample(t.loop) };
  };

  const before = print('start', await sample());
  const stop = new AbortController();
  const clients = new Clients(t, address, (1000 * connections) / rate, stop.signal);
  const loaded: Samples[] = [];
  const observe = async () => {
    for (let index = 1; index <= SAMPLES; index++) {
      await t.loop.sleep((1000 * seconds) / SAMPLES);
      loaded.push(print(`${(index * seconds) / SAMPLES} s`, await sample()));
    }
    stop.abort();
  };
  const load = Promise.all([observe(), ...Array.from({ length: connections }, () => clients.keepOneOpen())]);
  await Promise.race([load, server.finished()]);

  let after = await sample();
  for (let patience = 100; patience > 0 && after.server.sockets + after.client.sockets > 2; patience--) {
    after = await t.loop.sleep(100).then(sample);
  }
  print('end', after);
  console.log(
    Object.entries(clients.totals)
      .map(([name, total]) => `${total} ${name}`)
      .join(', '),
  );
  return SIDES.flatMap((side) =>
    findLeaks(
      before[side],
      loaded.map((samples) => samples[side]),
      after[side],
    ).map((leak) => `${side}: ${leak}`),
  );
}

async function main(): Promise<Ending> {
  const { values } = parseArgs({
    options: {
      backend: { type: 'string', default: 'auto' },
      seconds: { type: 'string', default: '600' },
      connections: { type: 'string', default: '10000' },
      rate: { type: 'string', default: '1000' },
      help: { type: 'boolean', short: 'h' },
    },
  });
  if (values.help) return [USAGE, 0];
  const plan = {
    seconds: parseCount('seconds', values.seconds),
    connections: parseCount('connections', values.connections),
    rate: parseCount('rate', values.rate),
  };
  const subject = loadSubject(values.backend);
  let faults: string[] = [];
  await subject.aroundCase(async (openLoop) => {
    const t = new Context(openLoop, subject);
    if (!t.capabilities.realHost) throw unsupportedError('soak', 'it needs a backend with the realHost capability');
    faults = await soak(t, plan).catch((error) => [inspect(error)]);
  });
  return faults.length > 0
    ? [`${faults.join('\n')}\nFAILED`, 1]
    : ['No byte lost, no descriptor leaked, memory flat', 0];
}

runCommand('anyloop-soak', main);
