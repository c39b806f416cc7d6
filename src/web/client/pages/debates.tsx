import type { VNode } from 'preact';
import { useLocation } from 'preact-iso/router';
import type { ProviderStatus } from '../../../app/providers.ts';
import { LIMITS } from '../../../core/limits.ts';
import { providerList } from '../../../core/provider-spec.ts';
import type { JobList } from '../../job-routes.ts';
import { to } from '../api.ts';
import { Button, Form } from '../parts/bits.tsx';
import { JobTable } from '../parts/jobs.tsx';
import { Loaded, Page, Problem, Section } from '../parts/page.tsx';
import { useAction } from '../use-action.ts';
import { useData } from '../use-data.ts';

function Ask(): VNode {
  const [action, { route }] = [useAction(), useLocation()];
  const providers = useData<ProviderStatus[]>('/providers').value?.filter(({ available }) => available);
  function ask(fields: FormData): void {
    const seats = providerList([...fields.getAll('seat'), fields.get('more')].filter(Boolean).join(','));
    const body = {
      question: fields.get('question'),
      providers: seats.length > 0 ? seats : undefined,
      rounds: Number(fields.get('rounds')),
      webSearch: fields.has('search') ? 'on' : 'off',
    };
    action.send<string>('/debates', body, (id) => route(to`/debates/${id}`));
  }
  return (
    <Form class="card ask" onSubmit={ask}>
      <label>
        Question
        <textarea
          name="question"
          rows={3}
          required
          placeholder="Should the importer retry a failed row, or fail the whole file?"
        />
      </label>
      <fieldset>
        <legend>
          Seats <span class="quiet">Choose none to get one from each vendor.</span>
        </legend>
        {providers?.map(({ name }) => (
          <label key={name} class="check">
            <input type="checkbox" name="seat" value={name} /> {name}
          </label>
        ))}
        <input name="more" aria-label="More seats" placeholder="or name:model, …" />
        {providers?.length === 0 && (
          <p class="quiet">
            No provider is ready. <code>e3d-pilot providers list</code> says what each needs.
          </p>
        )}
      </fieldset>
      <div class="buttons">
        <label class="check">
          Rounds, at most <input type="number" name="rounds" min={1} max={LIMITS.rounds} defaultValue="2" required />
        </label>
        <label class="check">
          <input type="checkbox" name="search" defaultChecked /> Models may search the web
        </label>
        <Button action={action} kind="primary">
          Start the debate
        </Button>
      </div>
      <Problem>{action.error}</Problem>
    </Form>
  );
}

export function Debates(): VNode {
  const data = useData<JobList>('/debates', { onChange: () => 'follow' });
  return (
    <Page title="Debates" facts="Models answer alone, then answer each other. Whoever still disagrees is named.">
      <Ask />
      <Loaded data={data}>
        {(list) =>
          list.total > 0 && (
            <Section title="Earlier debates">
              <JobTable list={list} under="debates" />
            </Section>
          )
        }
      </Loaded>
    </Page>
  );
}
