import { rejectsWith } from '../../toolkit/assertions.js';
import { suite } from '../../toolkit/suite.js';
import { datagramAddresses, unixDatagrams } from './addresses.js';
import { datagramGuarantees, slowReceivers } from './guarantees.js';
import { udp } from './helpers.js';
import { datagramReceiving } from './receiving.js';
import { datagramReplies } from './replies.js';
import { datagramSending } from './sending.js';

const missing = suite('datagrams', (it) => {
  it('bind is refused where they are missing', { lacks: ['datagrams'] }, async (t) => {
    await rejectsWith(udp(t), 'ENOTSUP');
  });
});

/** The cases on datagram sockets. */
export const datagrams = [
  ...datagramAddresses,
  ...datagramSending,
  ...datagramReceiving,
  ...datagramGuarantees,
  ...datagramReplies,
  ...unixDatagrams,
  ...slowReceivers,
  ...missing,
];
