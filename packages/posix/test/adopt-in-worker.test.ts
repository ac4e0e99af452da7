import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';

const worker = `
  const { parentPort } = require('node:worker_threads');
  const loop = require('anyloop').createLoop();
  const fd = require('node:fs').openSync(process.execPath, 'r');
  loop.adopt(fd).close().then(() => parentPort.postMessage(fd));
  parentPort.once('message', () => {});
`;

const parent = `
  const fs = require('node:fs');
  const worker = new (require('node:worker_threads').Worker)(${JSON.stringify(worker)}, { eval: true });
  worker.once('message', (fd) => {
    while (fs.openSync(process.execPath, 'r') < fd);
    worker.postMessage('the number is in use again');
    worker.once('exit', () => console.log(fs.fstatSync(fd).isFile()));
  });
`;

test.skipIf(process.platform === 'win32')(
  'a worker does not close an adopted file a second time as it ends',
  async () => {
    const cwd = join(import.meta.dirname, '../../..');
    expect(await promisify(execFile)(process.execPath, ['-e', parent], { cwd })).toEqual({
      stdout: 'true\n',
      stderr: '',
    });
  },
);
