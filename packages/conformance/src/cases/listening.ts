import assert from 'node:assert/strict';
import { networkInterfaces } from 'node:os';
import type { InetAddress, Socket } from '@anyloop/core';
import { failsWith, refusesArgument, rejectsWith, track } from '../toolkit/assertions.js';
import { type Context, LOOPBACK } from '../toolkit/context.js';
import { assertIdle, assertNoLeak } from '../toolkit/host.js';
import { assertCarries, assertRest, echo } from '../toolkit/situations.js';
import { readExactly } from '../toolkit/styles.js';
import { suite } from '../toolkit/suite.js';

/** An address that nothing listens on. */
async function deadAddress(t: Context): Promise<InetAddress> {
  const listener = await t.listen();
  await listener.close();
  return listener.address;
}

function hasIpv6(t: Context): boolean {
  const addresses = () => Object.values(networkInterfaces()).flat();
  return !t.capabilities.realHost || addresses().some((entry) => entry?.address === '::1');
}

export const listening = suite('listening', (it) => {
  it('port 0 picks a free port', async (t) => {
    const [first, second] = [(await t.listen()).address, (await t.listen()).address];
    assert.deepEqual(first, { host: LOOPBACK, port: first.port });
    assert.ok(first.port > 0 && second.port > 0 && first.port !== second.port);
  });

  it('host has no default', async (t) => {
    const error = await refusesArgument(() => t.loop.listen({ port: 0 } as InetAddress));
    assert.match(error.message, /host/);
  });

  it('a port in use is EADDRINUSE, with the address', async (t) => {
    const { address } = await t.listen();
    const error = await rejectsWith(t.listen(address), 'EADDRINUSE');
    assert.deepEqual([error.address, error.port], [address.host, address.port]);
    await assertNoLeak(t, () => rejectsWith(t.listen(address), 'EADDRINUSE'));
  });

  it('a host name can be listened on', async (t) => {
    const listener = await t.listen({ host: 'localhost' });
    assert.match(listener.address.host, /^(127\.0\.0\.1|::1)$/);
    await assertCarries(...(await Promise.all([t.loop.connect(listener.address), listener.accept()])));
  });

  it('IPv6 works where the host has it, and is a coded error elsewhere', async (t) => {
    if (!hasIpv6(t)) return void (await rejectsWith(t.listen({ host: '::1' }), 'EADDRNOTAVAIL', 'EAFNOSUPPORT'));
    const listener = await t.listen({ host: '::1' });
    const [client, server] = await Promise.all([t.loop.connect(listener.address), listener.accept()]);
    assert.deepEqual(client.remoteAddress, { host: '::1', port: listener.address.port });
    assert.deepEqual(server.remoteAddress, client.localAddress);
    await assertCarries(client, server);
  });

  it('accept waits until a client comes', async (t) => {
    const listener = await t.listen();
    const accept = track(listener.accept());
    await assertIdle(t);
    assert.equal(accept.settled, false);
    await assertCarries(await t.loop.connect(listener.address), await accept.promise);
  });

  it('several accepts are served in order', async (t) => {
    const listener = await t.listen();
    const accepts = [listener.accept(), listener.accept(), listener.accept()];
    for (const accept of accepts) {
      const client = await t.loop.connect(listener.address);
      assert.deepEqual((await accept).remoteAddress, client.localAddress);
    }
  });

  it('clients wait, idly and with their bytes, until they are accepted', async (t) => {
    const listener = await t.listen();
    for (const name of 'abc') await (await t.loop.connect(listener.address)).write(name);
    await assertIdle(t);
    const names: string[] = [];
    while (names.length < 3) names.push((await readExactly(await listener.accept(), 1)).toString());
    assert.deepEqual(names.sort(), ['a', 'b', 'c']);
  });

  it('tryAccept gives null, then the client, and may alternate with accept', async (t) => {
    const listener = await t.listen();
    for (let round = 0; round < 3; round++) {
      assert.equal(listener.tryAccept(), null);
      const client = await t.loop.connect(listener.address);
      let server = listener.tryAccept();
      for (; !server; server = listener.tryAccept()) await t.loop.sleep(1);
      await assertCarries(client, server);
      await assertCarries(...(await Promise.all([listener.accept(), t.loop.connect(listener.address)])));
    }
  });

  it('bursts of clients with pauses between are all accepted', async (t) => {
    const listener = await t.listen();
    void listener.serve(echo);
    const visit = async () => {
      const client = await t.loop.connect(listener.address);
      await assertCarries(client, client);
      await client.close();
    };
    for (const size of [60, 1, 100]) {
      await Promise.all(Array.from({ length: size }, visit));
      await t.quiet();
    }
  });

  it('iterating gives each client, and ends when the listener closes', async (t) => {
    const listener = await t.listen();
    const clients = Promise.all([t.loop.connect(listener.address), t.loop.connect(listener.address)]);
    const accepted: Socket[] = [];
    for await (const socket of listener) {
      if (accepted.push(socket) === 2) void clients.then(() => listener.close());
    }
    assert.equal(accepted.length, 2);
  });

  it('leaving the iterator early keeps the listener open', async (t) => {
    const listener = await t.listen();
    const first = t.loop.connect(listener.address);
    for await (const socket of listener) {
      await assertCarries(await first, socket);
      break;
    }
    await assertCarries(...(await Promise.all([t.loop.connect(listener.address), listener.accept()])));
  });

  it('close cancels waiting accepts, and later ones fail with EBADF', async (t) => {
    const listener = await t.listen();
    const accepts = [listener.accept(), listener.accept()].map((accept) => rejectsWith(accept, 'ECANCELED'));
    await Promise.all([...accepts, listener.close(), listener.close()]);
    await rejectsWith(listener.accept(), 'EBADF');
    await failsWith(() => listener.tryAccept(), 'EBADF');
  });

  it('the port is free once close resolves, although an accept was waiting', async (t) => {
    let listener = await t.listen();
    for (let round = 0; round < 10; round++) {
      const accept = rejectsWith(listener.accept(), 'ECANCELED');
      await t.loop.sleep(1);
      await listener.close();
      listener = await t.listen(listener.address);
      await accept;
    }
  });

  it('the port can be bound again after it has served and closed a connection', async (t) => {
    const listener = await t.listen();
    const [client, server] = await Promise.all([t.loop.connect(listener.address), listener.accept()]);
    await Promise.all([server.close(), assertRest(t, client, '')]);
    await Promise.all([client.close(), listener.close()]);
    assert.deepEqual((await t.listen(listener.address)).address, listener.address);
  });

  it('close turns away the clients that were never accepted', async (t) => {
    const listener = await t.listen();
    const client = await t.loop.connect(listener.address);
    await t.quiet();
    await listener.close();
    const [read] = await Promise.allSettled([client.read(Buffer.alloc(1))]);
    assert.ok(read.status === 'fulfilled' ? read.value === 0 : read.reason.code === 'ECONNRESET');
  });

  it('accepted sockets inherit the options of listen', async (t) => {
    const listener = await t.listen({ idleTimeout: 50 });
    const [, server] = await Promise.all([t.loop.connect(listener.address), listener.accept()]);
    await rejectsWith(server.read(Buffer.alloc(1)), 'ETIMEDOUT');
  });

  it('reusePort spreads clients over the listeners', { needs: ['reusePort'] }, async (t) => {
    const first = await t.listen({ reusePort: true });
    const second = await t.listen({ ...first.address, reusePort: true });
    const served = new Set<unknown>();
    for (const listener of [first, second]) void listener.serve(() => served.add(listener));
    for (let clients = 0; clients < 200 && served.size < 2; clients++) {
      await assertRest(t, await t.loop.connect(first.address), '');
    }
    assert.equal(served.size, 2);
    await rejectsWith(t.listen(first.address), 'EADDRINUSE');
  });
});

export const connecting = suite('connecting', (it) => {
  it("each end knows its own address and the other's", async (t) => {
    const listener = await t.listen();
    const [client, server] = await Promise.all([t.loop.connect(listener.address), listener.accept()]);
    assert.deepEqual([client.remoteAddress, server.localAddress], [listener.address, listener.address]);
    assert.deepEqual(server.remoteAddress, client.localAddress);
    assert.notDeepEqual(client.localAddress, listener.address);
  });

  it('remoteAddress can first be asked for after a reset or a close', async (t) => {
    for (const closesFirst of [false, true]) {
      const [client, server] = await t.tcp();
      const address = client.localAddress;
      if (closesFirst) await server.close();
      await client.reset();
      if (!closesFirst) await rejectsWith(server.read(Buffer.alloc(1)), 'ECONNRESET');
      assert.deepEqual(server.remoteAddress, address);
    }
  });

  it("a refusal is ECONNREFUSED, shaped as Node's errors are", async (t) => {
    const address = await deadAddress(t);
    const error = await rejectsWith(t.loop.connect(address), 'ECONNREFUSED');
    assert.deepEqual([error.syscall, error.address, error.port], ['connect', address.host, address.port]);
    assert.ok(Number(error.errno) < 0);
    assert.ok(error.message.includes(`${address.host}:${address.port}`));
  });

  it('a refusal leaks nothing', async (t) => {
    const address = await deadAddress(t);
    await assertNoLeak(t, () => rejectsWith(t.loop.connect(address), 'ECONNREFUSED'));
  });

  it('a host name reaches whichever family listens', async (t) => {
    const listener = await t.listen();
    await assertNoLeak(t, async () => {
      const connecting = t.loop.connect({ host: 'localhost', port: listener.address.port });
      const [client, server] = await Promise.all([connecting, listener.accept()]);
      assert.deepEqual(client.remoteAddress, listener.address);
      await Promise.all([client.close(), server.close()]);
    });
  });

  it('a host name whose every address refuses is ECONNREFUSED', async (t) => {
    await rejectsWith(t.loop.connect({ host: 'localhost', port: (await deadAddress(t)).port }), 'ECONNREFUSED');
  });

  it('local chooses the address to connect from', async (t) => {
    const listener = await t.listen();
    const local = await deadAddress(t);
    const [client, server] = await Promise.all([t.loop.connect({ ...listener.address, local }), listener.accept()]);
    assert.deepEqual([client.localAddress, server.remoteAddress], [local, local]);
  });

  it('a local address in use is EADDRINUSE', async (t) => {
    const [listener, taken] = [await t.listen(), await t.listen()];
    await rejectsWith(t.loop.connect({ ...listener.address, local: taken.address }), 'EADDRINUSE');
  });

  it('a server that speaks first and closes at once is heard', async (t) => {
    const listener = await t.listen();
    void listener.serve((socket) => void socket.write('hello'));
    for (let round = 0; round < 20; round++) await assertRest(t, await t.loop.connect(listener.address), 'hello');
  });
});
