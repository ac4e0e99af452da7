// The same journal on this machine's kernel and disk, with one of the bugs if it is named: node real.mjs [parser | log]
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createLoop } from 'anyloop';
import { bugs } from './bugs.mjs';
import { appendAll, openJournal } from './journal.mjs';

const folder = await mkdtemp(join(tmpdir(), 'journal-'));
const open = (loop) =>
  openJournal(loop, join(folder, 'journal'), { host: '127.0.0.1', port: 0 }, bugs[process.argv[2]]);

const first = createLoop();
const journal = await open(first);
const serving = journal.serve();
await appendAll(first, journal.address, ['pay ada 100', 'pay bob 250', 'pay eve 75']);
await first.close();
await serving;

const second = createLoop();
const { entries } = await open(second);
console.log(`Recovered on ${second.backend}: ${entries.join(', ')}`);
await second.close();
await rm(folder, { recursive: true });
