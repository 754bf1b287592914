// Answers each line of standard input, {schema, seeds, weights, longest}, with
// {calls} or {refused}. xgr.py is the other side.
const { createHash } = require('node:crypto');
const fs = require('node:fs');
const readline = require('node:readline');

// The package calls itself an ES module, but its one file is CommonJS.
const file = require.resolve('@mlc-ai/web-xgrammar');
const xgrammar = {};
let logged = '';
console.log = console.error = console.warn = (line) => (logged = line);
new Function('exports', 'module', 'require', '__filename', '__dirname', fs.readFileSync(file, 'utf8'))(xgrammar, {}, require, file, __dirname);

const END = 256;
const uniform = (seed, step) => createHash('sha256').update(`${seed} ${step}`).digest().readUInt32BE() / 2 ** 32;

async function walk(grammar, seed, { weights, longest }) {
  const matcher = await xgrammar.GrammarMatcher.createGrammarMatcher(grammar);
  try {
    for (const text = []; text.length < longest; ) {
      const mask = await matcher.getNextTokenBitmask();
      const allowed = [...weights.keys()].filter((token) => (mask[token >> 5] >>> (token & 31)) & 1);
      let left = uniform(seed, text.length) * allowed.reduce((sum, token) => sum + weights[token], 0);
      const token = allowed.find((token) => (left -= weights[token]) < 0);
      if (token === END) return Buffer.from(text).toString();
      if (token === undefined || !matcher.acceptToken(token)) return null;
      text.push(token);
    }
    return null;
  } finally {
    matcher.dispose();
  }
}

async function main() {
  const bytes = Array.from({ length: END }, (_, b) => `<0x${b.toString(16).toUpperCase().padStart(2, '0')}>`);
  const tokenizer = await xgrammar.TokenizerInfo.createTokenizerInfo([...bytes, '</s>'], 'byte_fallback', false, END + 1, [END]);
  const compiler = await xgrammar.GrammarCompiler.createGrammarCompiler(tokenizer, false);
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const request = JSON.parse(line);
    let answer;
    try {
      logged = '';
      const grammar = await compiler.compileJSONSchema(request.schema);
      answer = { calls: [] };
      for (const seed of request.seeds) answer.calls.push(await walk(grammar, seed, request));
      grammar.dispose();
    } catch (error) {
      answer = { refused: `${error?.message ?? error} ${logged}` };
    }
    process.stdout.write(`${JSON.stringify(answer)}\n`);
  }
}

main();
