// Prints how much of a file one sendFile of the system layer sends: send-cached.mjs <path> <position> [user id]
import { openSync } from 'node:fs';
import { openPosix } from '../dist/index.js';

const [path, position, user] = process.argv.slice(2);
const { system } = openPosix('test');
const [sender] = system.pair();
system.configure(sender, { sendBufferSize: 1024 * 1024 });
if (user) process.setuid(Number(user));
console.log(system.sendFile(sender, openSync(path, 'r'), Number(position), 1024 * 1024));
