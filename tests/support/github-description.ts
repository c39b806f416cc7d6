import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import Ajv from 'ajv';
import { buildSchema, graphql } from 'graphql';
import { PROJECT } from '../../scripts/scratch.ts';
import { GITHUB_REST } from './github-rest.ts';

// The package's entry point would load every one of its files.
const fileOf = (path) => readFileSync(join(PROJECT, 'node_modules/@octokit', path), 'utf8');
const loaded = {};

/** Spells out references, and OpenAPI's `nullable`, which JSON Schema lacks. */
function plainSchema(node) {
  if (Array.isArray(node)) return node.map(plainSchema);
  if (typeof node !== 'object' || node === null) return node;
  if (node.$ref) return plainSchema(node.$ref.split('/').reduce((part, key) => part[key] ?? part, loaded.rest));
  const { nullable, examples, example, ...fields } = node;
  const schema = Object.fromEntries(Object.entries(fields).map(([key, value]) => [key, plainSchema(value)]));
  return nullable === true ? { anyOf: [{ type: 'null' }, schema] } : schema;
}

const BLANKS = { string: '', integer: 0, number: 0, boolean: false, array: [], object: {}, null: null };

/** Adds the fields that the schema requires, and throws on one that it does not know. */
function completed(schema, given, path) {
  const choices = schema.anyOf ?? schema.oneOf;
  if (given === null) return null;
  if (choices)
    return completed(
      choices.find(({ type }) => given === undefined || type !== 'null'),
      given,
      path,
    );
  const value = given ?? schema.enum?.[0] ?? BLANKS[schema.type];
  if (Array.isArray(value)) return value.map((item) => completed(schema.items, item, path));
  if (!schema.properties) return value;
  const keys = new Set([...(schema.required ?? []), ...Object.keys(value).filter((key) => value[key] !== undefined)]);
  const fields = [...keys].map((key) => {
    if (!schema.properties[key]) throw new Error(`GitHub has no field ${path}.${key}`);
    return [key, completed(schema.properties[key], value[key], `${path}.${key}`)];
  });
  return Object.fromEntries(fields);
}

const ajv = new Ajv({ strict: false, validateFormats: false, validateSchema: false, code: { optimize: false } });
function check(schema, value, subject) {
  if (!ajv.validate(schema, value)) throw new Error(ajv.errorsText(ajv.errors, { dataVar: subject }));
  return value;
}

const operations = new Map();

/** One operation of GitHub's published REST description, as checks on its requests and its responses. */
export function operation(route) {
  loaded.rest ??= JSON.parse(readFileSync(GITHUB_REST, 'utf8'));
  const [method, path] = route.split(' ');
  if (!operations.has(route)) operations.set(route, plainSchema(loaded.rest.paths[path][method.toLowerCase()]));
  const { parameters, requestBody, responses } = operations.get(route);
  return {
    checkRequest(query, body) {
      for (const [name, text] of Object.entries(query)) {
        const { schema } = parameters.find((known) => known.name === name && known.in === 'query') ?? {};
        if (!schema) throw new Error(`GitHub has no parameter ${name}`);
        check(schema, schema.type === 'integer' ? Number(text) : text, name);
      }
      if (body === undefined) return;
      const { schema } = requestBody.content['application/json'];
      completed(schema, check(schema, body, 'request'), 'request');
    },
    response(status, body) {
      if (!responses[status]) throw new Error(`GitHub does not answer ${status} here`);
      const schema = responses[status].content?.['application/json'].schema;
      return schema ? check(schema, completed(schema, body, 'response'), 'response') : body;
    },
  };
}

/** Runs a query against GitHub's published GraphQL schema, with `rootValue` as the data. */
export async function runGraphql({ query, variables }, rootValue) {
  loaded.graph ??= buildSchema(fileOf('graphql-schema/schema.graphql'), { assumeValid: true });
  const { data, errors } = await graphql({ schema: loaded.graph, source: query, variableValues: variables, rootValue });
  const typed = errors?.map(({ originalError, message }) => {
    if (!originalError?.type) throw new Error(message);
    return { type: originalError.type, message };
  });
  return { data, errors: typed };
}
