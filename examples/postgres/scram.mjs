// The client's side of SCRAM-SHA-256 (RFC 7677), without channel binding. There is no I/O here.
import { createHmac, hash, pbkdf2Sync, randomBytes } from 'node:crypto';

/** PostgreSQL asks for 4,096 by default. The limit keeps a server from occupying this thread for long. */
const MOST_ITERATIONS = 1_000_000;

const hmac = (key, text) => createHmac('sha256', key).update(text).digest();

/** Gives the first message, and `answer`, which makes the second from the server's challenge. */
export function scram(password) {
  const nonce = randomBytes(18).toString('base64');
  // PostgreSQL takes the user's name from the startup message.
  const greeting = `n=,r=${nonce}`;

  /** `confirmation` is what a server that knows the password will reply. */
  function answer(challenge) {
    const [, bothNonces, salt, iterations] = /^r=([^,]+),s=([^,]+),i=(\d+)/.exec(challenge) ?? [];
    if (!bothNonces?.startsWith(nonce) || iterations > MOST_ITERATIONS) throw new Error('The SCRAM challenge is wrong');
    const salted = pbkdf2Sync(
      password.normalize('NFKC'),
      Buffer.from(salt, 'base64'),
      Number(iterations),
      32,
      'sha256',
    );
    const unproved = `c=biws,r=${bothNonces}`;
    const transcript = `${greeting},${challenge},${unproved}`;
    const clientKey = hmac(salted, 'Client Key');
    const proof = hmac(hash('sha256', clientKey, 'buffer'), transcript).map((byte, index) => byte ^ clientKey[index]);
    return {
      response: `${unproved},p=${proof.toString('base64')}`,
      confirmation: `v=${hmac(hmac(salted, 'Server Key'), transcript).toString('base64')}`,
    };
  }

  return { first: `n,,${greeting}`, answer };
}
