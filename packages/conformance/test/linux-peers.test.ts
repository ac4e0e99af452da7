// What only a C program can do to a loop.
import { closeSync, writeSync } from 'node:fs';
import { createLoop, type InetAddress } from 'anyloop';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { compile, isTestable, run, scratchFolder } from './support/command.js';

const folder = scratchFolder();

function openEventfd(addon: string): number {
  const loaded = { exports: { fd: -1 } };
  process.dlopen(loaded, addon);
  return loaded.exports.fd;
}

describe.for(['epoll', 'uring'] as const)('on %s', (backend) => {
  const open = () => {
    const loop = createLoop({ backend });
    onTestFinished(() => loop.close());
    return loop;
  };

  test.runIf(isTestable(backend))('a byte of urgent data costs a spliced stream none of the others', async () => {
    const loop = open();
    const listener = await loop.listen({ host: '127.0.0.1', port: 0 });
    const [target, sink] = await Promise.all([loop.connect(listener.address), listener.accept()]);
    const peer = run([compile('urgent', folder), `${(listener.address as InetAddress).port}`]);
    const chunks: Buffer[] = [];
    await Promise.all([(await listener.accept()).pipeTo(target), sink.receive((chunk) => chunks.push(chunk))]);
    const text = Buffer.concat(chunks).toString();
    expect([text.length, text.lastIndexOf('a'), text.indexOf('b'), (await peer).code]).toEqual([2e6, 1e6 - 1, 1e6, 0]);
  });

  // All eventfds share one inode, so nothing but the kernel's own list tells the new one from the old.
  test.runIf(isTestable(backend))("an eventfd that reuses a watched one's number is watched afresh", async () => {
    const loop = open();
    const addon = compile('eventfd', folder, '-shared', '-fPIC');
    const old = openEventfd(addon);
    const stale = vi.fn();
    loop.watch(old, { readable: true }, stale);
    await loop.sleep(1);
    expect(() => loop.watch(old, { readable: true }, stale)).toThrow(/EBUSY/);
    closeSync(old);
    const fresh = openEventfd(addon);
    onTestFinished(() => closeSync(fresh));
    expect(fresh).toBe(old);
    const event = new Promise((resolve) => loop.watch(fresh, { readable: true, trigger: 'oneshot' }, resolve));
    writeSync(fresh, BigUint64Array.of(1n));
    expect(await event).toMatchObject({ readable: true });
    expect(stale).not.toHaveBeenCalled();
  });
});
