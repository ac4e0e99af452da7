// What a loop does when the system below the seam runs out of something.
import { epoll } from '@anyloop/backend-epoll';
import { failureOf, type Loop, openLoop, type Socket } from '@anyloop/core';
import { describe, expect, onTestFinished, test } from 'vitest';
import { wrap } from './backends/wrap.mjs';
import { isTestable } from './support/command.js';

const LOOPBACK = { host: '127.0.0.1', port: 0 };

/** A loop on which `method` fails with `code` for the next `fault.left` calls. */
function failing(part: 'system' | 'reactor', method: string, code: string) {
  const fault = { left: 0 };
  const change = (real: Record<string, (...call: unknown[]) => unknown>) => ({
    [method](...call: unknown[]) {
      const forgetting = method === 'setInterest' && call[1] === 0;
      if (fault.left === 0 || forgetting) return real[method]?.(...call);
      fault.left--;
      return failureOf(code);
    },
  });
  const loop = openLoop(wrap(epoll, { [part]: change }));
  onTestFinished(() => loop.close());
  return { loop, fault };
}

async function tcp(loop: Loop): Promise<[Socket, Socket]> {
  const listener = await loop.listen(LOOPBACK);
  return Promise.all([loop.connect(listener.address), listener.accept()]);
}

async function collect(socket: Socket): Promise<Buffer> {
  const chunks: Buffer[] = [];
  await socket.receive((chunk) => chunks.push(chunk));
  return Buffer.concat(chunks);
}

describe.runIf(isTestable('epoll'))('a shortage', () => {
  test('of buffers in a write fails that write side, and the peer sees no clean end', async () => {
    const { loop, fault } = failing('system', 'write', 'ENOBUFS');
    const [client, server] = await tcp(loop);
    fault.left = 1;
    for (const step of [() => client.write('lost'), () => client.write('after the hole'), () => client.close()]) {
      await expect(step()).rejects.toMatchObject({ code: 'ENOBUFS' });
    }
    await expect(collect(server)).rejects.toMatchObject({ code: 'ECONNRESET' });
  });

  test('of buffers in a read is that error, never the end', async () => {
    const { loop, fault } = failing('system', 'read', 'ENOBUFS');
    const [client, server] = await tcp(loop);
    fault.left = 1;
    await client.write('x');
    await expect(collect(server)).rejects.toMatchObject({ code: 'ENOBUFS' });
    await expect(collect(server)).rejects.toMatchObject({ code: 'ENOBUFS' });
  });

  test.for(['EMFILE', 'ENFILE', 'ENOBUFS', 'ENOMEM'])(
    'in accept (%s) is reported, and the client is served later',
    async (code) => {
      const { loop, fault } = failing('system', 'accept', code);
      const listener = await loop.listen(LOOPBACK);
      const errors: unknown[] = [];
      fault.left = 3;
      void listener.serve((socket) => socket.write('served'), { onError: (error) => errors.push(error) });
      expect(`${await collect(await loop.connect(listener.address))}`).toBe('served');
      expect(errors).toMatchObject([{ code }, { code }, { code }]);
    },
  );

  test.for(['listen', 'connect', 'pair'] as const)(
    'of descriptors in %s rejects it, and the next one works',
    async (method) => {
      const { loop, fault } = failing('system', method, 'EMFILE');
      const { address } = await loop.listen(LOOPBACK);
      const attempt = () => loop[method](method === 'connect' ? address : LOOPBACK);
      fault.left = 1;
      await expect(attempt()).rejects.toMatchObject({ code: 'EMFILE' });
      expect([loop.metrics().open.socket, loop.holds()]).toEqual([0, []]);
      await attempt();
    },
  );

  test('of descriptors for splicing makes pipeTo copy', async () => {
    const { loop, fault } = failing('system', 'openSplicer', 'EMFILE');
    const [[origin, source], [target, sink]] = [await tcp(loop), await tcp(loop)];
    const bytes = Buffer.alloc(2 ** 22, 'a pattern of odd length');
    fault.left = 1000;
    const [received] = await Promise.all([
      collect(sink),
      source.pipeTo(target),
      origin.write(bytes),
      origin.shutdown(),
    ]);
    expect([received.equals(bytes), fault.left < 1000]).toEqual([true, true]);
  });

  test('of descriptors in handOver leaves the socket working', async () => {
    const { loop, fault } = failing('system', 'duplicate', 'EMFILE');
    const [client, server] = await tcp(loop);
    fault.left = 1;
    await expect(server.handOver()).rejects.toMatchObject({ code: 'EMFILE' });
    const [received] = await Promise.all([collect(server), client.write('still here'), client.shutdown()]);
    expect(`${received}`).toBe('still here');
  });

  const waits: Record<string, (loop: Loop, socket: Socket) => Promise<unknown>> = {
    read: (_loop, socket) => socket.read(Buffer.alloc(1)),
    readable: (_loop, socket) => socket.readable(),
    write: (_loop, socket) => socket.write(Buffer.alloc(2 ** 25)),
    accept: async (loop) => (await loop.listen(LOOPBACK)).accept(),
  };

  test.for(Object.keys(waits))('of room in the reactor rejects a %s rather than leave it waiting', async (name) => {
    const { loop, fault } = failing('reactor', 'setInterest', 'ENOSPC');
    const [, server] = await tcp(loop);
    fault.left = Infinity;
    await expect(waits[name]?.(loop, server)).rejects.toMatchObject({ code: 'ENOSPC' });
  });
});
