import { cpSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { folders, NATIVE, Project, root, run } from './project.js';

/** A repository of the files as they are now, committed or not. */
async function snapshot(): Promise<Project> {
  const repository = new Project();
  const files = await run(root, ['git', 'ls-files', '--cached', '--others', '--exclude-standard']);
  for (const file of files.split('\n').filter((each) => existsSync(join(root, each)))) {
    cpSync(join(root, file), repository.path(file));
  }
  await repository.run(['git', 'init']);
  await repository.run(['git', 'add', '.']);
  await repository.run(['git', '-c', 'user.name=test', '-c', 'user.email=test@localhost', 'commit', '-m', 'Snapshot']);
  return repository;
}

test('npm builds and installs anyloop from a git URL', { timeout: 1_200_000 }, async () => {
  const project = new Project();
  const { version, exports } = JSON.parse(readFileSync(join(root, 'packages/anyloop/package.json'), 'utf8'));
  const library = new Project();
  const peerDependencies = { anyloop: `^${version}` };
  library.write('package.json', JSON.stringify({ name: 'library', version: '1.0.0', peerDependencies }));
  const url = `git+${pathToFileURL((await snapshot()).folder)}`;
  await project.run(['npm', 'install', '--no-audit', '--install-links', url, library.folder]);

  // This fails if the library's peer dependency is not satisfied.
  expect(await project.run(['npm', 'ls', 'anyloop'])).toContain(`anyloop@${version} deduped`);
  for (const subpath of Object.keys(exports))
    await project.run(['node', '-e', `require('anyloop${subpath.slice(1)}')`]);
  expect(await project.simulate()).toBe('60000');

  expect(await project.echo()).toMatch(NATIVE);
  expect(await project.run(['node', '-p', "require('anyloop').createLoop({ backend: 'poll' }).backend"])).toBe('poll');
  expect(await project.run(['node_modules/.bin/anyloop', 'doctor'])).toMatch(/auto picks (uring|epoll)/);
});

test('Changesets moves every package, and every reference to one, to the same version', {
  timeout: 120_000,
}, async () => {
  const repository = await snapshot();
  const manifest = (folder: string) =>
    JSON.parse(readFileSync(repository.path('packages', folder, 'package.json'), 'utf8'));
  const next = `${Number.parseInt(manifest('core').version, 10) + 1}.0.0`;
  repository.write('.changeset/test.md', "---\n'@anyloop/posix': major\n---\n\nA change.\n");
  await repository.run([join(root, 'node_modules/.bin/changeset'), 'version']);

  const versions = folders.map(manifest).flatMap(({ version, dependencies = {} }) => {
    const inner = Object.keys(dependencies).filter((name) => name.includes('anyloop'));
    return [version, ...inner.map((name) => dependencies[name])];
  });
  expect(new Set(versions)).toEqual(new Set([next]));
});
