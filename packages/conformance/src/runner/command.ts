import { inspect } from 'node:util';
import { argumentError, errorCode } from '@anyloop/core';

/** What a command prints last, and its exit code. */
export type Ending = [output: string, exitCode: number];

/** The value of a flag that takes a positive whole number. */
export function parseCount(flag: string, text: string): number {
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text);
  throw argumentError('ERR_OUT_OF_RANGE', `--${flag}`, 'a positive whole number', text);
}

/** Runs a command, then exits outright, because a faulty backend may have left something that holds the process. */
export function runCommand(name: string, main: () => Promise<Ending>): void {
  main().then(
    ([output, exitCode]) => process.stdout.write(`${output}\n`, () => process.exit(exitCode)),
    (error) => {
      const explanation = errorCode(error) ? error.message : inspect(error);
      process.stderr.write(`${explanation}\nSee ${name} --help.\n`, () => process.exit(2));
    },
  );
}
