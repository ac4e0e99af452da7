// Resets a payment's connection at a random moment, under 200 seeds: node retry.mjs [with-key]
import assert from 'node:assert/strict';
import { explore } from 'anyloop/sim';
import { charge, startPayments } from './payments.mjs';

const headers = process.argv[2] === 'with-key' ? { 'idempotency-key': 'order-17' } : {};

try {
  await explore({ seeds: 200 }, async (sim) => {
    const ledger = [];
    await sim.run('bank', () => startPayments(80, ledger));
    sim.host('firewall').timer(sim.random() * 30, () => sim.reset('shop', 'bank'));
    await sim.run('shop', () => charge('http://bank/charges', { customer: 'ada', cents: 500 }, headers));
    assert.equal(ledger.length, 1, `Ada was charged ${ledger.length} times.`);
  });
  console.log('Survived 200 seeds.');
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
