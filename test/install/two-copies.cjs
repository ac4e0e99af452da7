// Serves with one installed copy of anyloop, and connects with another.
const assert = require('node:assert/strict');
const { createRequire } = require('node:module');

async function main() {
  const [first, second] = process.argv.slice(2).map((project) => createRequire(`${project}/`)('anyloop'));
  const [serverLoop, clientLoop] = [first.defaultLoop(), second.defaultLoop()];
  assert.notEqual(serverLoop.constructor, clientLoop.constructor);

  const listener = await serverLoop.listen({ host: '127.0.0.1', port: 0 });
  listener.serve((socket) => socket.receive((chunk) => socket.write(chunk)));
  const client = await clientLoop.connect(listener.address);
  await client.write('!');
  const reply = Buffer.alloc(1);
  await client.read(reply);
  client.write('a line\n');
  assert.equal(await client.readFrame(first.lines()), 'a line');

  const [stranger] = await serverLoop.pair();
  const file = await serverLoop.open(__filename, 'r');
  const refused = { code: 'ERR_INVALID_ARG_TYPE', message: /comes from another copy of anyloop/ };
  await assert.rejects(client.pipeTo(stranger), refused);
  await assert.rejects(client.sendFile(file), refused);
  await assert.rejects(second.startTls(stranger), refused);
  assert.throws(() => clientLoop.watch(listener, { readable: true }, () => {}), refused);

  await Promise.all([client.close(), listener.close()]);
  console.log(`${serverLoop.backend} ${clientLoop.backend} ${reply}`);
}

main();
