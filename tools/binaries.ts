import { existsSync, readdirSync, statSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import which from 'which';
import { isRoot, projectRoot, run } from './processes.js';

interface Program {
  /** Any of these will do. */
  commands: string[];
  conda?: string;
  apt?: string;
  brew: string;
  /** Look only in this folder among the tools. */
  folder?: string;
}

/** A major version of Postgres to use in place of the machine's own, from conda-forge. */
const { POSTGRES_VERSION } = process.env;

const PROGRAMS = {
  postgres: POSTGRES_VERSION
    ? {
        commands: ['initdb'],
        conda: `postgresql=${POSTGRES_VERSION}`,
        brew: `postgresql@${POSTGRES_VERSION}`,
        folder: `postgres${POSTGRES_VERSION}`,
      }
    : { commands: ['initdb'], conda: 'postgresql', apt: 'postgresql', brew: 'postgresql' },
  redis: {
    commands: ['redis-server', 'valkey-server'],
    conda: 'redis-server',
    apt: 'redis-server',
    brew: 'redis',
  },
  wrk: { commands: ['wrk'], apt: 'wrk', brew: 'wrk' },
  k6: { commands: ['k6'], conda: 'k6', brew: 'k6' },
} satisfies Record<string, Program>;

const isDebian = existsSync('/etc/debian_version');

function isOpenToAll(folder: string): boolean {
  const parent = dirname(folder);
  return (statSync(folder).mode & 0o001) !== 0 && (parent === folder || isOpenToAll(parent));
}

// Under root, Postgres runs as another user, who cannot read a project kept in a private folder.
const toolsFolder =
  isRoot && !isOpenToAll(projectRoot) ? '/var/cache/frescor-tools' : join(projectRoot, '.tools');

/** Debian keeps Postgres's server programs off the PATH, a folder for each version. */
function debianPostgresFolders() {
  const parent = '/usr/lib/postgresql';
  const versions = existsSync(parent) ? readdirSync(parent) : [];
  return versions.sort((a, b) => Number(b) - Number(a)).map((name) => join(parent, name, 'bin'));
}

function locate(name: string, { commands, folder }: Program) {
  const own = join(toolsFolder, folder ?? name, 'bin');
  const folders = folder ? [own] : [process.env.PATH, ...debianPostgresFolders(), own];
  const path = folders.join(delimiter);
  return commands.map((command) => which.sync(command, { path, nothrow: true })).find(Boolean);
}

async function install(name: string, { conda, apt, folder = name }: Program) {
  if (conda && which.sync('micromamba', { nothrow: true })) {
    console.error(`Installing ${conda} from conda-forge into ${toolsFolder}…`);
    const place = ['-r', join(toolsFolder, 'mamba'), '-p', join(toolsFolder, folder)];
    await run('micromamba', ['create', '-y', '-q', ...place, '-c', 'conda-forge', conda]);
  } else if (apt && isRoot && isDebian) {
    console.error(`Installing ${apt} with apt…`);
    const env = { ...process.env, DEBIAN_FRONTEND: 'noninteractive' };
    await run('apt-get', ['update'], { env });
    await run('apt-get', ['install', '-y', '--no-install-recommends', apt], { env });
  }
}

/** The path of a program, installed first if it is missing and that can be done unattended. */
export async function findProgram(name: keyof typeof PROGRAMS): Promise<string> {
  const program: Program = PROGRAMS[name];
  if (!locate(name, program)) await install(name, program);
  const path = locate(name, program);
  if (path) return path;
  const command =
    program.apt && isDebian
      ? `sudo apt-get install ${program.apt}`
      : `brew install ${program.brew}`;
  throw new Error(`${name} is not installed. Run this, then try again:\n\n  ${command}\n`);
}

/** A program of one conda-forge package, such as `redis-server=8`, whatever else is on the PATH. */
export async function findPackaged(spec: string, command: string): Promise<string> {
  const name = spec.replace(/\W+/g, '-');
  const path = join(toolsFolder, name, 'bin', command);
  if (!existsSync(path)) await install(name, { commands: [command], conda: spec, brew: spec });
  if (existsSync(path)) return path;
  throw new Error(`${spec} is not installed. Install micromamba, then try again.`);
}
