// Serves one Redis client on an anyloop socket.
import { execute } from './commands.mjs';
import { commands, reply } from './protocol.mjs';

/** Answers commands until the client leaves or breaks the protocol. */
export async function serveClient(socket, data) {
  // The replies to a pipeline leave together. Returning the write holds back a client that does not take them.
  const answer = (words) => words.length > 0 && socket.write(execute(data, words));
  try {
    await socket.receive(answer, { framing: commands });
  } catch (error) {
    if (!error.code?.startsWith('ERR_FRAME_')) throw error;
    socket.write(reply.error(`Protocol error: ${error.message}`));
  }
}
