// The programs that behaviour.mjs runs in child processes and workers.
import { writeSync } from 'node:fs';
import os from 'node:os';
import { fileURLToPath } from 'node:url';
import { parentPort, workerData } from 'node:worker_threads';
import { openLoop } from '@anyloop/core';
import { requireAddon } from '@anyloop/native';
import { iocp } from '../../dist/index.js';

const addon = requireAddon('iocp', fileURLToPath(new URL('../../dist', import.meta.url)), 'iocp');
const loop = openLoop(iocp);

async function reportSilence() {
  const { code } = await loop
    .adopt(0)
    .read(Buffer.alloc(1), { timeout: 50 })
    .catch((error) => error);
  loop.adopt(1).write(code);
}

const programs = {
  async copy() {
    const output = loop.adopt(1);
    await loop.adopt(0).receive((chunk) => output.write(chunk));
  },

  async duplex() {
    const pipe = loop.adopt(3);
    const written = pipe.write(Buffer.alloc(1_000_000));
    const bytes = Buffer.alloc(65_536);
    while (pipe.bytesRead < 1_000_000 && (await pipe.read(bytes)) > 0);
    await written;
    await pipe.close();
  },

  close: () => reportSilence().then(() => loop.close()),

  exit: () => reportSilence().then(() => process.exit()),

  /** The first write is still on its thread when the others are made. */
  async lastWords() {
    const output = loop.adopt(1);
    output.write('one, ');
    await new Promise(process.nextTick).then(() => new Promise(process.nextTick));
    output.write('two, ');
    process.on('exit', () => output.write('three'));
    process.exit();
  },

  /** Says in what order an 'exit' listener runs and the completion port closes, when the process ends abruptly. */
  closingOrder() {
    addon.closePort = () => writeSync(1, 'port');
    process.on('exit', () => writeSync(1, 'listener, '));
    if (process.argv[3] === 'process.exit()') process.exit();
    throw new Error('uncaught');
  },

  /** Says how often a connect on loopback switches retries off, on the given release of Windows. */
  async oneSyn() {
    let calls = 0;
    os.release = () => process.argv[3];
    addon.sendOneSyn = () => calls++;
    await loop.connect((await loop.listen({ host: '127.0.0.1', port: 0 })).address);
    process.stdout.write(String(calls));
    await loop.close();
  },

  /** Keeps every kind of operation under way, and says so. */
  async churn() {
    const echo = (socket) => socket.receive((chunk) => socket.write(chunk));
    const tcp = await loop.listen({ host: '127.0.0.1', port: workerData.port });
    for (const listener of [tcp, await loop.listen({ path: workerData.pipe })]) {
      listener.serve(echo);
      const client = await loop.connect(listener.address);
      client.write(Buffer.alloc(8 << 20));
      client.receive(() => {});
      loop.watch(await loop.connect(listener.address), { readable: true }, () => {});
    }
    const file = await loop.open(workerData.file, 'r');
    for (let reads = 0; ; reads++) {
      await file.read(Buffer.alloc(4096), 0);
      if (reads === 3) parentPort.postMessage(tcp.address.port);
    }
  },
};

await programs[process.argv[2]]();
