// Where the BSDs differ in ways that the conformance kit does not reach. Run by bsd.rig.test.ts, one scenario at a time.
import assert from 'node:assert/strict';
import { createLoop } from '../../anyloop/dist/index.js';

const loop = createLoop();
const host = '127.0.0.1';
const buffer = Buffer.alloc(8);

const scenarios = {
  async waking() {
    const [first, second] = await loop.pair();
    const reading = second.read(buffer);
    await loop.sleep(1);
    await first.write('x');
    assert.equal(await reading, 1);
  },

  async wildcard() {
    const listener = await loop.listen({ host, port: 0 });
    const client = await loop.connect({ host: '0.0.0.0', port: listener.address.port });
    assert.deepEqual(client.remoteAddress, listener.address);
  },

  async buffers() {
    const [SOL_SOCKET, SO_SNDBUF] = [1, 7];
    const listener = await loop.listen({ host, port: 0, receiveBufferSize: 2 ** 30 });
    const client = await loop.connect({ ...listener.address, sendBufferSize: 2 ** 30 });
    assert.ok(client.getOption(SOL_SOCKET, SO_SNDBUF).readInt32LE() > 128 * 1024);
  },

  async connectedReply() {
    const peer = await loop.bind({ host, port: 0 });
    const socket = await loop.bind({ host: '0.0.0.0', port: 0, remote: peer.address });
    await peer.send('?', socket.address);
    await socket.send('a', (await socket.read(buffer)).from);
    await socket.send('bb');
    for (const length of [1, 2]) assert.equal((await peer.read(buffer)).bytes, length);
  },

  // Linux delivers all of 127.0.0.0/8 and would send from it, so 127.0.0.2 stands for a broadcast address.
  async foreignSource() {
    const [server, client] = [await loop.bind({ host: '0.0.0.0', port: 0 }), await loop.bind({ host, port: 0 })];
    await client.send('?', { host: '127.0.0.2', port: server.address.port });
    await server.send('!', (await server.read(buffer)).from);
    assert.equal((await client.read(buffer)).from.host, host);
  },
};

await scenarios[process.argv[2]]();
await loop.close();
console.log('done');
