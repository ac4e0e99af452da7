// The loop hides these traits of a kernel from its users, so they are checked below it, at the seam.
import { explore, type Sim } from '@anyloop/backend-sim';
import { codeOf, type Handle, type InetAddress, type LoopPort, WOULD_BLOCK } from '@anyloop/core';
import { expect, test } from 'vitest';

async function connected(sim: Sim) {
  const { system } = sim.backend('a').open({} as LoopPort);
  const settle = () => sim.host('a').sleep(100);
  const settings = { backlog: 1, reusePort: false, ipv6Only: false };
  const listener = (await system.listen({ host: '127.0.0.1', port: 0 }, settings)) as Handle;
  const near = system.connect(system.localAddress(listener) as InetAddress, {});
  await settle();
  const far = system.accept(listener);
  const buffer = Buffer.alloc(1 << 20);
  const named = (result: number) => (result < 0 ? codeOf(result) : result);
  return {
    system,
    settle,
    near,
    far,
    listener,
    read: (handle: Handle) => named(system.read(handle, buffer, 0, buffer.length)),
    write: (handle: Handle, length: number) => named(system.write(handle, buffer, 0, length)),
  };
}

type Kernel = Awaited<ReturnType<typeof connected>>;

function kernelTest(name: string, body: (kernel: Kernel) => Promise<void>): void {
  test(name, () => explore({ seeds: 10, fragmentation: 0 }, async (sim) => body(await connected(sim))));
}

/** Writes until both ends' buffers are full, and gives the count. */
async function fill({ write, near, settle }: Kernel): Promise<number> {
  let total = 0;
  for (let count = write(near, 1 << 20); typeof count === 'number'; count = write(near, 1 << 20)) {
    total += count;
    await settle();
  }
  return total;
}

/** Reads all that comes: the count, and what stopped it. */
async function drain({ read, far, settle }: Kernel): Promise<[number, string | number]> {
  for (let total = 0; ; ) {
    await settle();
    const result = read(far);
    if (typeof result === 'string' || result === 0) return [total, result];
    total += result;
  }
}

kernelTest('bytes are unacknowledged until the peer has them', async ({ system, near, write, settle }) => {
  write(near, 10);
  expect(system.unacknowledged(near)).toBe(10);
  await settle();
  expect(system.unacknowledged(near)).toBe(0);
});

kernelTest('a closed socket goes on sending what it had taken', async (kernel) => {
  const written = await fill(kernel);
  kernel.system.close(kernel.near);
  expect(await drain(kernel)).toEqual([written, 0]);
});

for (const when of ['before', 'after']) {
  kernelTest(`input that comes ${when} a close resets, and drops the send buffer`, async (kernel) => {
    const { system, near, far, write, settle } = kernel;
    const delivered = (await fill(kernel)) - system.unacknowledged(near);
    expect(system.unacknowledged(near)).toBeGreaterThan(0);
    write(far, 1);
    if (when === 'before') await settle();
    system.close(near);
    expect(await drain(kernel)).toEqual([delivered, 'ECONNRESET']);
  });
}

kernelTest(
  'a reset is reported once, after the bytes before it',
  async ({ system, near, far, read, write, settle }) => {
    write(near, 3);
    system.resetOnClose(near);
    system.close(near);
    await settle();
    expect([read(far), read(far), read(far), write(far, 1)]).toEqual([3, 'ECONNRESET', 0, 'EPIPE']);
  },
);

kernelTest('a half-closed socket still receives', async ({ system, near, far, read, write, settle }) => {
  system.shutdown(near);
  await settle();
  expect([read(far), write(far, 5), write(near, 1)]).toEqual([0, 5, 'EPIPE']);
  await settle();
  expect(read(near)).toBe(5);
});

kernelTest('the first write to a closed peer succeeds, and the next fails', async (kernel) => {
  kernel.system.close(kernel.near);
  await kernel.settle();
  expect(kernel.write(kernel.far, 1)).toBe(1);
  await kernel.settle();
  expect(kernel.write(kernel.far, 1)).toBe('EPIPE');
});

kernelTest('a handle is reused at once', async ({ system, near, listener }) => {
  system.close(near);
  expect(system.connect(system.localAddress(listener) as InetAddress, {})).toBe(near);
  expect(system.connectResult(near)).toBe(WOULD_BLOCK);
});
