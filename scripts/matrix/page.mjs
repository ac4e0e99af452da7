// Writes the text of docs/backends.md from the kit's reports.

const LIMITS = ['eagerAccept', 'resetDropsInput', 'silentRefusals'];
/** Capabilities that are no feature: they lower the cost, or state a limit. */
const EXTRAS = ['nativeCompletions', 'nativeFiles', 'zeroCopyFiles', 'zeroCopyPipes', ...LIMITS];

/** The files of excused cases that belong to a runtime, wherever it runs. */
const RUNTIMES = { bun: 'Bun', deno: 'Deno' };

const code = (name) => `\`${name}\``;
const unique = (values) => [...new Set(values)];

function table(header, rows) {
  return [header, header.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

/** Merges the items that give the same cells, and gives each set of cells with the places where it was seen. */
function withPlaces(items) {
  const places = new Map();
  for (const { cells, place } of items) {
    const key = JSON.stringify(cells);
    places.set(key, [...(places.get(key) ?? []), place]);
  }
  return [...places].map(([key, seen]) => ({ cells: JSON.parse(key), where: unique(seen).join('; ') }));
}

function results(runs) {
  const rows = runs.map(({ note, host, report: { backend, runtime, passed, skipped, excused } }) => [
    note ? `${code(backend)}, ${note}` : code(backend),
    runtime.replace(/^./, (initial) => initial.toUpperCase()),
    host,
    passed,
    skipped,
    excused,
  ]);
  return table(['Backend', 'Runtime', 'Ran on', 'Passed', 'Skipped', 'Rig faults'], rows);
}

function capabilities(runs) {
  const items = runs.map(({ host, report: { backend, capabilities: has } }) => {
    const list = (keep) => Object.keys(has).filter(keep).map(code).join(', ');
    const lacks = list((name) => !has[name] && !EXTRAS.includes(name));
    return { place: host, cells: [code(backend), lacks, list((name) => has[name] && EXTRAS.includes(name))] };
  });
  const rows = withPlaces(items).map(({ cells: [backend, ...rest], where }) => [backend, where, ...rest]);
  return table(['Backend', 'On', 'Lacks', 'Also has'], rows);
}

function rigFaults(runs) {
  const items = runs.flatMap(({ host, faults, report }) =>
    report.results
      .filter(({ status }) => status === 'excused')
      .map(({ name, reason }) => ({ place: RUNTIMES[faults] ?? host, cells: [name, reason] })),
  );
  const lines = withPlaces(items).map(({ cells: [name, reason], where }) => `- ${where}, "${name}": ${reason}`);
  return lines.join('\n') || 'There are none.';
}

export function renderPage(runs) {
  return `# Backends

Each row is a run of the [conformance kit](conformance.md)'s ${runs[0].report.results.length} cases on x64, in which none failed but
the rig faults listed below. A case is skipped if it needs a capability that the backend lacks, or checks the refusal of one
that it has. Over TLS, so is every case that is not about a byte stream.

${results(runs)}

**No row comes from a macOS, FreeBSD or Windows kernel.** libkqueue, Wine and the imitation of macOS all have Linux's network
stack under them. [Runtimes](runtimes.md#the-rigs) says what each rig is.

## Capabilities

A backend has every [capability](reference.md#capabilities) that is not listed as lacking, but for those in the last column,
which are no features: ${LIMITS.map(code).join(', ')} are limits, and the others only lower the cost.

${capabilities(runs)}

## Rig faults

These cases fail through a fault of the imitation, the sandbox or the runtime, not of the backend.

${rigFaults(runs)}

## Making this page

\`\`\`sh
pnpm build && node scripts/backend-table.mjs   # every row that has not passed on this build, and then the page
node scripts/backend-table.mjs gvisor wine10   # only the rows whose names contain one of these words
\`\`\`

It needs root, and sets each rig up on first use. Reports are kept in \`.rigs/matrix\`, so a run that is interrupted, or in which
a row fails, goes on from there.
`;
}
