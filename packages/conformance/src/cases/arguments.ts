import assert from 'node:assert/strict';
import { failsWith, refusesArgument } from '../toolkit/assertions.js';
import { type Context, LOOPBACK } from '../toolkit/context.js';
import { assertCarries, assertRest } from '../toolkit/situations.js';
import { type Capability, suite } from '../toolkit/suite.js';

/** Asserts that each value is refused, with a message that has `name` in it. */
async function refusesEach(name: string, values: unknown[], call: (value: never) => unknown): Promise<void> {
  for (const value of values) {
    const { message } = await refusesArgument(() => call(value as never));
    assert.ok(message.includes(name), `"${message}" does not name ${name}`);
  }
}

export const wrongArguments = suite('arguments', (it) => {
  it('a wrong port or host is refused by name', async (t) => {
    const ports = [-1, 65_536, 1.5, Number.NaN, undefined, 'http'];
    await refusesEach('port', ports, (port) => t.loop.listen({ host: LOOPBACK, port }));
    await refusesEach('port', ports, (port) => t.loop.connect({ host: LOOPBACK, port }));
    await refusesEach('host', ['', 7, null], (host) => t.loop.listen({ host, port: 0 }));
    await refusesEach('', [undefined, null, 7000], (options) => t.loop.listen(options));
    await refusesEach('', [undefined, null, 7000], (options) => t.loop.connect(options));
  });

  it('a host or path with a null byte inside is refused, not cut short', async (t) => {
    await refusesEach('host', [`${LOOPBACK}\0.invalid`], (host) => t.loop.listen({ host, port: 0 }));
    await refusesEach('path', [`${t.socketPath()}\0suffix`], (path) => t.loop.listen({ path }));
  });

  it('wrong data is refused, sends nothing and does not fail the socket', async (t) => {
    const [client, server] = await t.tcp();
    const wrong = [undefined, null, 5, {}, new ArrayBuffer(4), [Buffer.from('half'), 5]];
    await refusesEach('', wrong, (data) => client.write(data));
    await refusesEach('', wrong, (data) => client.tryWrite(data));
    await client.close();
    await assertRest(t, server, '');
  });

  it('a wrong buffer or handler is refused, and leaves the socket usable', async (t) => {
    const [client, server] = await t.tcp();
    const wrong = [undefined, 'text', 16, [], new ArrayBuffer(4)];
    await refusesEach('buffer', wrong, (buffer) => server.read(buffer));
    await refusesEach('buffer', wrong, (buffer) => server.tryRead(buffer));
    await refusesEach('bytes', wrong, (bytes) => server.unread(bytes));
    await refusesEach('handler', wrong, (handler) => server.receive(handler));
    await refusesEach('handler', wrong, (handler) => t.loop.watch(server, { readable: true }, handler));
    await assertCarries(client, server);
  });

  it('a wrong timeout or signal is refused, and leaves the socket usable', async (t) => {
    const [client, server] = await t.tcp();
    await refusesEach('timeout', [-1, Number.NaN, '5'], (timeout) => server.read(Buffer.alloc(1), { timeout }));
    await refusesEach('signal', [new AbortController(), 'x'], (signal) => server.read(Buffer.alloc(1), { signal }));
    await refusesEach('timeout', [-1], (timeout) => client.write('never', { timeout }));
    await assertCarries(client, server);
  });

  it('wrong socket options are refused by name', async (t) => {
    const [client] = await t.tcp();
    for (const name of ['keepAlive', 'idleTimeout', 'maxQueuedBytes', 'sendBufferSize', 'receiveBufferSize']) {
      await refusesEach(name, [-1, Number.NaN, 'large'], (value) => client.setOptions({ [name]: value }));
    }
    await refusesEach('noDelay', ['yes'], (noDelay) => client.setOptions({ noDelay }));
    await refusesEach('backlog', [-1, 'many'], (backlog) => t.listen({ backlog }));
  });

  it('a misspelt setting is refused by name', async (t) => {
    const [listener, [client]] = [await t.listen(), await t.tcp()];
    const misspelt = [{ idleTimeOut: 5 }];
    await refusesEach('idleTimeOut', misspelt, (settings) => client.setOptions(settings));
    await refusesEach('idleTimeOut', misspelt, (settings) => t.listen(settings));
    await refusesEach('idleTimeOut', misspelt, (settings: object) =>
      t.loop.connect({ ...listener.address, ...settings }),
    );
    await refusesEach('maxConections', [{ maxConections: 1 }], (settings) => listener.serve(() => {}, settings));
    await refusesEach('writeable', [{ writeable: true }], (settings) => t.loop.watch(client, settings, () => {}));
  });

  it('a wrong delay or callback is refused', async (t) => {
    await refusesEach('ms', [-1, Number.NaN, '5', undefined], (ms) => t.loop.sleep(ms));
    await refusesEach('callback', [undefined, 'code'], (callback) => t.loop.timer(1, callback));
  });

  it('a wrong target or trigger of watch is refused', async (t) => {
    const [client] = await t.tcp();
    await refusesEach('', [undefined, {}, '3'], (target) => t.loop.watch(target, {}, () => {}));
    await refusesEach('trigger', ['once', 1], (trigger) => t.loop.watch(client, { trigger }, () => {}));
  });

  it('wrong options of serve are refused', async (t) => {
    const listener = await t.listen();
    await refusesEach('handler', [undefined], (handler) => listener.serve(handler));
    for (const name of ['grace', 'maxConnections', 'onError']) {
      await refusesEach(name, [-1, 'text'], (value) => listener.serve(() => {}, { [name]: value }));
    }
  });
});

/** For each capability that can be asked for, a way of asking. */
const requests: Partial<Record<Capability, (t: Context) => unknown>> = {
  descriptors: (t) => t.loop.watch(0, { readable: true }, () => {}),
  abstractAddresses: (t) => t.loop.listen({ path: '\0anyloop-conformance' }),
  reusePort: (t) => t.listen({ reusePort: true }),
  bufferSizes: async (t) => (await t.tcp())[0].setOptions({ sendBufferSize: 65_536 }),
  adopt: (t) => t.loop.adopt(0),
  handOver: async (t) => (await t.tcp())[0].handOver(),
  rawOptions: async (t) => (await t.tcp())[0].getOption(6, 1),
  descriptorPassing: async (t) => (await t.loop.pair())[0].sendDescriptors('x', [0]),
  peerCredentials: async (t) => (await t.loop.pair())[0].peerCredentials(),
  tcpInfo: async (t) => (await t.tcp())[0].tcpInfo(),
  datagrams: (t) => t.loop.bind({ host: LOOPBACK, port: 0 }),
};

export const capabilities = suite('capabilities', (it) => {
  it('the loop names its backend, and its capabilities are booleans', async (t) => {
    assert.match(t.loop.backend, /\S/);
    for (const [name, value] of Object.entries(t.capabilities)) assert.equal(typeof value, 'boolean', name);
    assert.deepEqual(t.newLoop().capabilities, t.capabilities);
  });

  for (const [capability, request] of Object.entries(requests)) {
    it(`without ${capability}, asking for it is ENOTSUP`, { lacks: [capability as Capability] }, async (t) => {
      await failsWith(() => request(t), 'ENOTSUP');
    });
  }
});
