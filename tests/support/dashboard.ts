import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import axe from 'axe-core';
import { chromium } from 'playwright-core';
import { afterAll, expect, onTestFinished } from 'vitest';
import { findProgram } from '../../src/system/programs.ts';

/** Drawing in software and keeping a renderer spare cost more than the pages do. */
const LEAN = [
  '--disable-gpu',
  '--disable-software-rasterizer',
  '--disable-gpu-compositing',
  '--renderer-process-limit=1',
];

/** Later rows and nodes are drawn by the same code as the first. */
const REPEATS = ['.rows tr:nth-child(n + 6)', '.node:nth-of-type(n + 6)'];

/** Starts dashboards in a world, and opens them in one Chromium. */
export function useDashboard(world) {
  let browser = null;
  afterAll(async () => (await browser)?.close());

  async function serve(args, env = {}) {
    const server = world.pilot(['web', '--port', '0', '--json', ...args], { env });
    const ended = server.then(({ stderr }) => Promise.reject(new Error(stderr)));
    ended.catch(() => {});
    const { url, login_url } = JSON.parse(await Promise.race([once(server.stdout, 'data'), ended]));
    let said = '';
    server.stderr.on('data', (chunk) => {
      said += chunk;
    });
    /** Unlike `fetch`, it sends any header as it is given. */
    async function send(path, { body, ...options } = {}) {
      const sent = request(url, { path, method: body ? 'POST' : 'GET', ...options }).end(body && JSON.stringify(body));
      const [response] = await once(sent, 'response');
      return { status: response.statusCode, headers: response.headers, text: await text(response) };
    }
    return { url, login_url, send, said: () => said };
  }

  /** A signed-in page. The test fails if it throws, breaks its own policy or asks another host for anything. */
  async function open(args, env = {}) {
    const executablePath = findProgram('chromium', process.env) ?? findProgram('google-chrome', process.env);
    if (!executablePath) throw new Error('The tests of the dashboard need chromium or google-chrome on PATH.');
    browser ??= chromium.launch({ executablePath, args: LEAN, env: { HOME: world.env.HOME, PATH: '/usr/bin:/bin' } });
    const [{ url, login_url }, started] = await Promise.all([serve(args, env), browser]);
    const context = await started.newContext({ baseURL: url, reducedMotion: 'reduce' });
    const page = await context.newPage();
    page.setDefaultTimeout(45_000);
    const faults = [];
    page.on('pageerror', (error) => faults.push(error.message));
    page.on('console', (message) => /Content Security|Trusted/.test(message.text()) && faults.push(message.text()));
    page.on('request', (sent) => sent.url().startsWith(`${url}/`) || faults.push(sent.url()));
    onTestFinished(async ({ task }) => {
      if (task.result.state === 'fail') console.error(await page.locator('body').innerText());
      await context.close();
      expect(faults).toEqual([]);
    });
    await page.goto(login_url);

    return Object.assign(page, {
      press: (name) => page.getByRole('button', { name, exact: true }).click(),
      follow: (name) => page.getByRole('link', { name, exact: true }).click(),
      sees: (words) => page.getByText(words).first().waitFor(),

      /** By WCAG's rules and axe's best practices: in the light on a desk, and in the dark on a phone. */
      async isAccessible() {
        if (!(await page.evaluate(() => 'axe' in window))) await page.evaluate(axe.source);
        for (const [colorScheme, width, runOnly] of [
          ['dark', 375, ['color-contrast', 'scrollable-region-focusable']],
          ['light', 1280],
        ]) {
          await page.setViewportSize({ width, height: 800 });
          await page.emulateMedia({ colorScheme });
          const options = { resultTypes: ['violations'], ...(runOnly && { runOnly }) };
          const violations = await page.evaluate(
            async (given) => (await window.axe.run(...given)).violations,
            [{ exclude: REPEATS }, options],
          );
          expect(violations.map(({ id, nodes }) => `${id}: ${nodes[0].html}`)).toEqual([]);
          expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(width);
        }
      },
    });
  }
  return { serve, open };
}
