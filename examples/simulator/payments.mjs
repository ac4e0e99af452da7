// A payment service and its client, in ordinary node:http. Neither knows about anyloop.
import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

/** Adds each charge to `ledger`, unless it has a key that was seen before. */
export async function startPayments(port, ledger) {
  const keys = new Set();
  const server = createServer(async (incoming, response) => {
    const charge = await json(incoming).catch(() => undefined);
    if (!charge) return response.writeHead(400).end();
    const key = incoming.headers['idempotency-key'];
    if (!key || !keys.has(key)) ledger.push(charge);
    keys.add(key);
    response.end();
  });
  await once(server.listen(port), 'listening');
}

/** Charges a customer, and tries again if the network fails. */
export async function charge(url, payment, headers) {
  for (let attempt = 1; ; attempt++) {
    try {
      const sent = request(url, { method: 'POST', headers, signal: AbortSignal.timeout(2000) });
      const [response] = await once(sent.end(JSON.stringify(payment)), 'response');
      return response.resume().statusCode;
    } catch (error) {
      if (attempt === 5) throw error;
      await sleep(100 * attempt * (1 + Math.random()));
    }
  }
}
