// Compares echo throughput under wine: anyloop's echo example on iocp, and node:net on the same Windows Node. The load
// is the benchmark's Linux generator, which checks every byte. The two servers take turns.
//
//   node scripts/rigs/windows-echo.mjs [--connections 256] [--size 64] [--rounds 9] [--seconds 1]
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { native } from '../../bench/harness/native.mjs';
import { cores, Process } from '../../bench/harness/processes.mjs';

const defaults = { connections: '256', size: '64', rounds: '9', seconds: '1' };
const options = Object.entries(defaults).map(([name, value]) => [name, { type: 'string', default: value }]);
const { connections, size, rounds, seconds } = parseArgs({ options: Object.fromEntries(options) }).values;

const NODE_ECHO = `
  const server = net.createServer({ noDelay: true }, (socket) => socket.on('data', (chunk) => socket.write(chunk)));
  server.listen({ host: '127.0.0.1', port: 0, backlog: 4096 }, () => console.log('port', server.address().port));`;

async function start(...nodeArguments) {
  // Wine's server does much of the work of each call, so it runs on the subject's core too, if this starts it.
  const command = [join(import.meta.dirname, 'windows'), ...nodeArguments];
  const server = new Process(cores.subject, command, { ANYLOOP_BACKEND: 'iocp' });
  const port = /port (\d+)/.exec(await server.line())[1];
  const load = new Process(cores.load, [native('load'), '--port', port, '--connections', connections, '--size', size]);
  await load.answer();
  await load.ask(`${seconds} poll`);
  return { server, load, rates: [] };
}

const subjects = {
  iocp: await start(join(import.meta.dirname, '../../examples/echo/receive.mjs'), '0'),
  'node:net': await start('-e', NODE_ECHO),
};
for (let round = 0; round < Number(rounds); round++) {
  for (const { load, rates } of Object.values(subjects)) {
    const run = await load.ask(`${seconds} poll`);
    rates.push(Math.round(run.count / run.seconds));
  }
}

const medians = [];
for (const [name, { server, load, rates }] of Object.entries(subjects)) {
  await Promise.all([server.stop(), load.stop()]);
  rates.sort((a, b) => a - b);
  medians.push(rates[rates.length >> 1]);
  console.log(`${name}: ${medians.at(-1)} round trips a second (${rates[0]} to ${rates.at(-1)})`);
}
console.log(`ratio of the medians: ${(medians[0] / medians[1]).toFixed(2)}`);
