// Keeps notes in a write-ahead log: adds those on the command line, and prints them all.
//
//   node examples/write-ahead-log/notes.mjs notes.log 'buy milk' 'call back'
import { createLoop } from 'anyloop';
import { openLog } from './log.mjs';

const [path, ...notes] = process.argv.slice(2);
if (!path) {
  console.error('Usage: node notes.mjs <log file> [note…]');
  process.exit(2);
}

const log = await openLog(createLoop(), path);
await Promise.all(notes.map((note) => log.append(note)));
for (const note of [...log.records, ...notes]) console.log(String(note));
await log.close();
