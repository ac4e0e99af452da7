// What the conformance kit does not reach: the list of changes. Run by changes.rig.test.ts, one scenario at a time.
import assert from 'node:assert/strict';
import { closeSync } from 'node:fs';
import { kqueue } from '@anyloop/backend-kqueue';
import { openLoop } from '@anyloop/core';

const [loop, library] = [openLoop(kqueue), openLoop(kqueue)];
const nextEvent = (target, interest) =>
  new Promise((resolve) => loop.watch(target, { ...interest, trigger: 'oneshot' }, resolve));

const scenarios = {
  async overflow() {
    const sockets = (await Promise.all(Array.from({ length: 600 }, () => library.pair()))).flat();
    for (const socket of sockets) assert.equal(socket.tryWrite(Buffer.from('x')), 1);
    const events = await Promise.all(sockets.map(({ fd }) => nextEvent(fd, { readable: true })));
    assert.equal(events.filter(({ readable, error }) => readable && !error).length, 1200);
  },

  async refusal() {
    const [[before], [after]] = [await library.pair(), await library.pair()];
    const { fd } = await (await library.pair())[0].handOver();
    const events = Promise.all([before.fd, fd, after.fd].map((each) => nextEvent(each, { writable: true })));
    closeSync(fd);
    assert.deepEqual(
      (await events).map(({ error }) => error),
      [false, true, false],
    );
  },

  async directions() {
    const [own, peer] = await library.pair();
    await peer.write('x');
    const event = await nextEvent(own.fd, { readable: true, writable: true });
    assert.deepEqual(event, { readable: true, writable: true, hangup: false, error: false });
  },
};

await scenarios[process.argv[2]]();
await Promise.all([loop.close(), library.close()]);
console.log('done');
