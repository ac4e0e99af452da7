import assert from 'node:assert/strict';
import { appendAll, openJournal } from './journal.mjs';

const entries = ['pay ada 100', 'pay bob 250', 'pay eve 75'];

/** A client appends entries while the server crashes at a random moment. None that was confirmed may be missing. */
export async function crashWhileAppending(sim, parts) {
  const open = () => openJournal(sim.host('server'), '/data/journal', { host: '0.0.0.0', port: 7000 }, parts);
  const client = sim.host('client');

  const before = await open();
  sim.spawn('server', before.serve);
  const appending = appendAll(client, { host: 'server', port: 7000 }, entries);

  await client.sleep(sim.random() * 60);
  sim.crash('server');
  const after = await open();
  sim.spawn('server', after.serve);

  await appending;
  const missing = entries.filter((entry) => !after.entries.includes(entry));
  assert.deepEqual(missing, [], `Confirmed, but not in the journal: ${missing.join(', ')}`);
}
