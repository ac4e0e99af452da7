// As much of the DNS wire format (RFC 1035) as answering for IPv4 addresses takes.
const HEADER_SIZE = 12;
const LONGEST_NAME = 255;
const LONGEST_LABEL = 63;
const [RESPONSE, OPCODE, AUTHORITATIVE, RECURSION_DESIRED] = [0x8000, 0x7800, 0x0400, 0x0100];
const [NO_ERROR, FORMAT_ERROR, NO_SUCH_NAME, NOT_IMPLEMENTED, REFUSED] = [0, 1, 3, 4, 5];
const [TYPE_A, TYPE_ANY, CLASS_INTERNET] = [1, 255, 1];
const TTL_SECONDS = 60;

/** The query's one question and where it ends, or nothing if it is malformed. */
function questionOf(query) {
  if (query.readUInt16BE(4) !== 1) return undefined;
  const labels = [];
  let at = HEADER_SIZE;
  for (; query[at] > 0 && query[at] <= LONGEST_LABEL; at += 1 + query[at]) {
    labels.push(query.toString('latin1', at + 1, at + 1 + query[at]).replaceAll('.', '\\.'));
  }
  const end = at + 5;
  if (query[at] !== 0 || end > query.length || at - HEADER_SIZE >= LONGEST_NAME) return undefined;
  const name = labels.join('.').toLowerCase();
  return { name, type: query.readUInt16BE(at + 1), klass: query.readUInt16BE(at + 3), end };
}

function addressRecord(address) {
  // Its name is a pointer to the one in the question.
  const start = [0xc0, HEADER_SIZE, 0, TYPE_A, 0, CLASS_INTERNET, 0, 0, 0, TTL_SECONDS, 0, 4];
  return Buffer.from([...start, ...address.split('.').map(Number)]);
}

function response(query, flags, question, addresses = []) {
  const header = Buffer.alloc(HEADER_SIZE);
  query.copy(header, 0, 0, 2);
  header.writeUInt16BE(RESPONSE | (query.readUInt16BE(2) & (OPCODE | RECURSION_DESIRED)) | flags, 2);
  header.writeUInt16BE(question ? 1 : 0, 4);
  header.writeUInt16BE(addresses.length, 6);
  return Buffer.concat([header, query.subarray(HEADER_SIZE, question?.end ?? 0), ...addresses.map(addressRecord)]);
}

/** The response to `query` from a map of names to addresses, or nothing for a datagram that deserves none. */
export function answer(query, hosts) {
  // Answering a response could set two servers answering each other for ever.
  if (query.length < HEADER_SIZE || query.readUInt16BE(2) & RESPONSE) return undefined;
  if (query.readUInt16BE(2) & OPCODE) return response(query, NOT_IMPLEMENTED);
  const question = questionOf(query);
  if (!question) return response(query, FORMAT_ERROR);
  if (question.klass !== CLASS_INTERNET) return response(query, REFUSED, question);
  const addresses = hosts.get(question.name);
  if (!addresses) return response(query, AUTHORITATIVE | NO_SUCH_NAME, question);
  const wantsAddresses = question.type === TYPE_A || question.type === TYPE_ANY;
  return response(query, AUTHORITATIVE | NO_ERROR, question, wantsAddresses ? addresses : []);
}
