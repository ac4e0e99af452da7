// Serves one Redis client on an anyloop socket.
import { execute } from './commands.mjs';
import { CommandParser, ProtocolError, reply } from './protocol.mjs';

const MAX_QUEUED_BYTES = 64 * 1024 * 1024;

/** Answers commands until the client leaves or breaks the protocol. */
export async function serveClient(socket, data) {
  const parser = new CommandParser();
  let written;
  // One write per reply: the loop sends the replies to a pipeline together.
  const answer = (words) => {
    // A few bytes of GETs can ask for gigabytes.
    if (socket.queuedBytes > MAX_QUEUED_BYTES) throw new ProtocolError('too many unread replies');
    written = socket.write(execute(data, words));
  };
  try {
    await socket.receive((chunk) => {
      parser.feed(chunk, answer);
      return written; // Read no more from a client until it has taken its replies.
    });
  } catch (error) {
    if (!(error instanceof ProtocolError)) throw error;
    socket.write(reply.error(`Protocol error: ${error.message}`));
  }
}
