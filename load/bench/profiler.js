// Preloaded into a server by `--profile`. SIGUSR2 starts a CPU profile, and the next one saves it.
import { renameSync, writeFileSync } from 'node:fs';
import { Session } from 'node:inspector';

const session = new Session();
session.connect();
session.post('Profiler.enable');
let isProfiling = false;

process.on('SIGUSR2', () => {
  isProfiling = !isProfiling;
  if (isProfiling) return session.post('Profiler.start');
  session.post('Profiler.stop', (error, result) => {
    if (error) throw error;
    // Renamed into place, so that nobody reads half of it.
    writeFileSync(`${process.env.PROFILE_FILE}.part`, JSON.stringify(result.profile));
    renameSync(`${process.env.PROFILE_FILE}.part`, process.env.PROFILE_FILE);
  });
});
