// The anyloop-conformance command.
import { readFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { type Ending, parseCount, runCommand } from './runner/command.js';
import { type CaseResult, type Report, runConformance, selectCases } from './runner/run.js';
import { DEFAULT_TIMEOUT } from './runner/run-case.js';

const USAGE = `Checks that an anyloop backend behaves as every backend must.

Usage: anyloop-conformance --backend <name or module> [options]

  --backend <backend>   a name such as epoll (default: auto), or a module that exports a Backend;
                        add #name to choose among several exports
  --filter <text>       run only the cases whose names contain the text, or match a /regular expression/
  --timeout <ms>        how long one case may take (default: ${DEFAULT_TIMEOUT})
  --rig-faults <file>   JSON of { "case name": "what the rig gets wrong" }; those cases may fail
  --json                print one JSON report instead of a line per case
  --list                print the cases' names and run nothing

Exits with 0 if no case failed, 1 if some did, and 2 if the kit could not run.`;

const MARKS = { passed: 'ok  ', failed: 'FAIL', skipped: 'skip', excused: 'RIG ' };

function printResult({ name, status, reason, duration }: CaseResult, index: number, total: number): void {
  const position = `${index + 1}`.padStart(`${total}`.length);
  console.log(`${position}/${total} ${MARKS[status]} ${name} (${reason ?? `${duration} ms`})`);
}

function summarize(report: Report): string {
  const failures = report.results
    .filter(({ status }) => status === 'failed')
    .map(({ name, error = '' }) => `\nFAIL ${name}\n${error.replace(/^/gm, '  ')}`);
  return [
    ...failures,
    `\n${report.backend} on ${report.runtime}, ${report.platform}`,
    ...(report.excused > 0
      ? [`${report.excused} marked RIG failed through known faults of the rig, and are not counted`]
      : []),
    `${report.passed} passed, ${report.failed} failed, ${report.skipped} skipped`,
  ].join('\n');
}

function parseFilter(text: string | undefined): string | RegExp | undefined {
  const expression = /^\/(.+)\/$/.exec(text ?? '')?.[1];
  return expression ? new RegExp(expression, 'i') : text;
}

async function main(): Promise<Ending> {
  const { values } = parseArgs({
    options: {
      backend: { type: 'string', default: 'auto' },
      filter: { type: 'string' },
      timeout: { type: 'string', default: `${DEFAULT_TIMEOUT}` },
      'rig-faults': { type: 'string' },
      json: { type: 'boolean' },
      list: { type: 'boolean' },
      help: { type: 'boolean', short: 'h' },
    },
  });
  if (values.help) return [USAGE, 0];
  const options = {
    filter: parseFilter(values.filter),
    timeout: parseCount('timeout', values.timeout),
    rigFaults: values['rig-faults'] ? JSON.parse(readFileSync(values['rig-faults'], 'utf8')) : undefined,
    onResult: values.json ? undefined : printResult,
  };
  if (values.list)
    return [
      selectCases(options)
        .map(({ name }) => name)
        .join('\n'),
      0,
    ];
  const report = await runConformance(values.backend, options);
  return [values.json ? JSON.stringify(report, null, 2) : summarize(report), report.failed > 0 ? 1 : 0];
}

runCommand('anyloop-conformance', main);
