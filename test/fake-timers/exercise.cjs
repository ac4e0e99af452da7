// Uses each part of a loop that needs the runtime's timers, ticks or clock. It hangs or throws if one is a fake.
const assert = require('node:assert/strict');

module.exports = async function exercise(loop) {
  const started = loop.now();
  await loop.sleep(5);
  assert.ok(loop.now() - started >= 5);

  const listener = await loop.listen({ host: '127.0.0.1', port: 0 });
  listener.serve((socket) => socket.receive((chunk) => socket.write(chunk)));
  const client = await loop.connect(listener.address);
  const buffer = Buffer.alloc(8);
  await assert.rejects(client.read(buffer, { timeout: 5 }), { code: 'ETIMEDOUT' });
  // More writes in a row than one turn takes, so that the loop has to give way and resume.
  for (let count = 0; count < 100; count++) await client.write('.');
  for (let echoed = 0; echoed < 100; ) echoed += await client.read(buffer);
  await Promise.all([client.close(), listener.close()]);

  const udp = await loop.bind({ host: '127.0.0.1', port: 0 });
  await udp.send('datagram', udp.address);
  await new Promise((onError) => udp.receive(() => Promise.reject(new Error('reported')), { onError }));
  await udp.close();

  const file = await loop.open(__filename, 'r');
  assert.equal(await file.read(buffer, 0), buffer.length);
  await file.close();
};
