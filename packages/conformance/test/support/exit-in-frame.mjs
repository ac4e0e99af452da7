// Exits from a frame handler on the ring, while another stream's bytes wait to be reaped, and prints what was unread.
import { createUringBackend } from '@anyloop/backend-uring';
import { createLoop, lines } from 'anyloop';

const loop = createLoop({ backend: createUringBackend({ eager: true }) });
const listener = await loop.listen({ host: '127.0.0.1', port: 0 });
const tcp = () => Promise.all([loop.connect(listener.address), listener.accept()]);
const [[peer, socket], [stranger, other]] = [await tcp(), await tcp()];

// This runs after the loop's own listener, which flushes.
process.on('exit', () => {
  const rest = Buffer.alloc(100);
  process.stdout.write(rest.subarray(0, socket.tryRead(rest)));
});

const stop = new AbortController();
function exitWhenTold(line) {
  if (line !== 'exit') return;
  stop.abort();
  stranger.tryWrite(Buffer.alloc(100, 'x'));
  process.exit();
}
void other.receive(() => {});
void socket.receive(exitWhenTold, { framing: lines(), signal: stop.signal });

// A stream enters the ring with its first bytes.
await Promise.all([peer.write('hello\n'), stranger.write('hello\n')]);
while (socket.bytesRead === 0 || other.bytesRead === 0) await loop.sleep(1);
await peer.write('exit\nthe rest');
