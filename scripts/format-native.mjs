// Formats all C and C++ in the repository with clang-format, or with --check only reports what would change.
import { execFileSync, spawnSync } from 'node:child_process';

const listing = ['ls-files', '--cached', '--others', '--exclude-standard', '*.c', '*.cc', '*.h'];
const files = execFileSync('git', listing, { encoding: 'utf8' }).split('\n').filter(Boolean);
const mode = process.argv.includes('--check') ? ['--dry-run', '--Werror'] : ['-i'];
const { status, error } = spawnSync('clang-format', [...mode, ...files], { stdio: ['ignore', 'inherit', 'inherit'] });
if (error) throw error;
process.exitCode = status ?? 1;
