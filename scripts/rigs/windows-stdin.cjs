// Runs under wine. Starts Node with this script's arguments, and feeds it the Linux pipe on standard input through a
// Windows one, which is the kind that it can read as a stream.
const { spawn } = require('node:child_process');

// A process of its own does the reading, because Node cannot exit while such a read is blocked. To Windows the end of
// a pipe is an error, so that process ends by failing.
const copy = "fs.createReadStream('', { fd: 0 }).pipe(process.stdout)";
const reader = spawn(process.execPath, ['-e', copy], { stdio: ['inherit', 'pipe', 'ignore'] });
const node = spawn(process.execPath, process.argv.slice(2), { stdio: ['pipe', 'inherit', 'inherit'] });
// Node may finish without reading its input.
reader.stdout.pipe(node.stdin).on('error', () => {});
node.on('exit', (code) => process.exit(code ?? 1));
