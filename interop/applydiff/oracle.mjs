// Reads a JSON list of {file, diff, create}, and writes what applyDiff makes of each: a text, or null if it throws.
import { json } from 'node:stream/consumers';
import { applyDiff } from '@openai/agents-core/utils';

const answers = (await json(process.stdin)).map(({ file, diff, create }) => {
  try {
    return applyDiff(file, diff, create ? 'create' : 'default');
  } catch {
    return null;
  }
});
process.stdout.write(JSON.stringify(answers));
