// A run that uses every part of the simulator. As a program, it prints the timelines of the seeds that it is given.
import { pathToFileURL } from 'node:url';
import { simulate } from '@anyloop/backend-sim';

async function serve(loop) {
  const file = await loop.open('/log', 'w');
  const datagrams = await loop.bind({ host: '0.0.0.0', port: 53 });
  datagrams.receive((data, from) => datagrams.send(data, from));
  let size = 0;
  const listener = await loop.listen({ host: '::', port: 80 });
  await listener.serve((socket) =>
    socket.receive(async (chunk) => {
      size += chunk.length;
      await file.write(chunk, size - chunk.length);
      await socket.write(chunk);
    }),
  );
}

async function chat(sim, loop) {
  const datagrams = await loop.bind({ host: '0.0.0.0', port: 0 });
  datagrams.receive(() => {});
  for (;;) {
    await datagrams.send('ping', { host: sim.address('server'), port: 53 });
    await new Promise(setImmediate);
    try {
      const socket = await loop.connect({ host: 'server', port: 80, timeout: 50 });
      socket.write(Buffer.alloc(1 + Math.floor(sim.random() ** 4 * 100_000), 'abc'));
      socket.shutdown();
      await socket.receive(() => {}, { timeout: 50 }).finally(() => socket.close({ timeout: 10 }));
    } catch (error) {
      sim.log(error.code);
    }
    await loop.sleep(sim.random() * 20);
  }
}

export const timelineOf = (seed) =>
  simulate({ seed }, async (sim) => {
    const pause = () => sim.host('a').sleep(100);
    sim.spawn('server', serve);
    for (const name of ['a', 'b', 'c']) sim.spawn(name, (loop) => chat(sim, loop));
    sim.degrade('a', 'server', { loss: 0.2, duplicate: 0.2, reorder: 0.2 });
    await pause();
    const heal = sim.partition('b', 'server');
    await pause();
    sim.crash('server');
    sim.spawn('server', serve);
    heal();
    await pause();
    sim.reset('c', 'server');
    await pause();
    return sim.timeline();
  });

if (import.meta.url === pathToFileURL(process.argv[1]).href) {
  const timelines = [];
  for (const seed of process.argv.slice(2)) timelines.push(await timelineOf(Number(seed)));
  console.log(JSON.stringify(timelines));
}
