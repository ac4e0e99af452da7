// The `anyloop` command.
import { parseArgs } from 'node:util';
import { buildAddons, copyAddons } from './addons.js';
import { examine, formatReport } from './doctor.js';
import { version } from './own-package.js';

const HELP = `Usage: anyloop <command>

  doctor [--json]          Say which backends work here, which one 'auto' picks, and what stops the others.
                           Exits with 1 if createLoop() would fail.
  build                    Build this host's addons from source. Needs CMake, a C++17 compiler and
                           npm install --no-save cmake-js@8 node-addon-api@8
  copy-addons <folder>     Copy the addons to <folder>/prebuilds, where a bundle in <folder> finds them.

  -h, --help               Print this.
  -v, --version            Print anyloop's version.`;

class UsageError extends Error {}

function parse() {
  const options = {
    json: { type: 'boolean' },
    help: { type: 'boolean', short: 'h' },
    version: { type: 'boolean', short: 'v' },
  } as const;
  try {
    return parseArgs({ options, allowPositionals: true });
  } catch (error) {
    // Node goes on to explain how to pass an operand that starts with a dash.
    throw new UsageError((error as Error).message.split('. ')[0]);
  }
}

function expectOperands(command: string, operands: string[], count: 0 | 1): void {
  if (operands.length > count) throw new UsageError(`Unexpected argument '${operands[count]}'`);
  if (count === 1 && !operands[0]) throw new UsageError(`${command} needs a folder`);
}

function main(): void {
  const { values, positionals } = parse();
  const [command, ...operands] = positionals;
  if (values.help || command === 'help') {
    console.log(HELP);
  } else if (values.version) {
    console.log(version);
  } else if (command === 'doctor') {
    expectOperands(command, operands, 0);
    const report = examine();
    console.log(values.json ? JSON.stringify(report, null, 2) : formatReport(report));
    if (report.auto === null) process.exitCode = 1;
  } else if (values.json) {
    throw new UsageError('--json goes with doctor');
  } else if (command === 'build') {
    expectOperands(command, operands, 0);
    buildAddons();
  } else if (command === 'copy-addons') {
    expectOperands(command, operands, 1);
    copyAddons(operands[0] as string);
  } else {
    throw new UsageError(command === undefined ? 'A command is needed' : `Unknown command '${command}'`);
  }
}

try {
  main();
} catch (error) {
  console.error(`anyloop: ${(error as Error).message}${error instanceof UsageError ? `\n\n${HELP}` : ''}`);
  process.exitCode = error instanceof UsageError ? 2 : 1;
}
