// What a loop does when the system below the seam runs out of something.
import { epoll } from '@anyloop/backend-epoll';
import { type Backend, type BatchCalls, failureOf, type Loop, openLoop, type Socket } from '@anyloop/core';
import { describe, expect, onTestFinished, test } from 'vitest';
import { full } from './backends/rings.mjs';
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

/** For each way of moving several sockets' bytes at once, a backend on which `spoil` may change one socket's result. */
const sharedPaths: Record<string, (spoil: (direction: string, fd: number, result: number) => number) => Backend> = {
  epoll: (spoil) =>
    wrap(epoll, {
      batchCalls: (calls: BatchCalls) => ({
        read(handles: Int32Array, count: number, bytes: Uint8Array, results: Int32Array) {
          const victim = handles.subarray(0, count).findIndex((fd) => spoil('read', fd, 0) < 0);
          const tried = calls.read(victim < 0 ? handles : handles.with(victim, -1), count, bytes, results);
          if (victim >= 0) results[victim] = spoil('read', handles[victim], 0);
          return tried;
        },
        write(handles: Int32Array, count: number, bytes: Uint8Array, results: Int32Array) {
          calls.write(handles, count, bytes, results);
          for (let index = 0; index < count; index++) results[index] = spoil('write', handles[index], results[index]);
        },
      }),
    }),
  uring: (spoil) =>
    wrap(full, {
      channel: (methods, { channel }) => ({
        sendCompleted: (result: number) => methods.sendCompleted(spoil('write', channel.handle, result)),
        receiveCompleted(result: number, payload: Uint8Array, start: number, more: boolean) {
          // A receive that fails is over, so the real one is stopped, and its last completion brings the failure.
          if (spoil('read', channel.handle, 0) === 0) methods.receiveCompleted(result, payload, start, more);
          else if (more) methods.leave();
          else methods.receiveCompleted(spoil('read', channel.handle, 0), payload, start, false);
        },
      }),
    }),
};

describe.for(Object.keys(sharedPaths))(
  'a shortage of memory for one of the sockets that %s serves together',
  (name) => {
    test.runIf(isTestable(name)).for(['read', 'write'])(
      'fails its %s, and the others get their own bytes',
      async (direction) => {
        let victim = Number.NaN;
        const spoil = (now: string, fd: number, result: number) =>
          now === direction && fd === victim ? failureOf('ENOMEM') : result;
        const loop = openLoop(sharedPaths[name](spoil));
        onTestFinished(() => loop.close());
        const pairs = [await tcp(loop), await tcp(loop), await tcp(loop)];
        const serving = pairs.map(([, server]) =>
          server.receive((chunk) => server.write(chunk)).catch((error) => server.reset().then(() => error.code)),
        );
        const exchangeAll = () =>
          Promise.all(
            pairs.map(async ([client], index) => {
              const reply = Buffer.alloc(100);
              void client.write('message '.repeat(index + 1));
              return client.read(reply).then(
                (count) => reply.toString('utf8', 0, count),
                (error) => error.code,
              );
            }),
          );
        for (let round = 0; round < 3; round++) await exchangeAll();
        victim = pairs[1][1].fd;
        const [first, , third] = await exchangeAll();
        expect([first, await serving[1], third]).toEqual(['message ', 'ENOMEM', 'message message message ']);
      },
    );
  },
);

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
