import type { VNode } from 'preact';
import type { Dossier } from '../../../app/dossier.ts';
import { cost } from '../../../core/text.ts';
import { Fields, Sha } from '../parts/bits.tsx';
import { compact } from '../words.ts';

/** The ledger can come from a stranger's commit, so the link says where it leads. */
function PullLink({ url }: { url: string }): VNode {
  if (!/^https?:\/\//.test(url) || !URL.canParse(url)) return <span>{url}</span>;
  const { host, pathname, href } = new URL(url);
  return (
    <a href={href} target="_blank" rel="noreferrer">
      {host}
      {pathname}
    </a>
  );
}

/** Approvals, the pull request and the cost. */
export function Standing({ dossier: { idea, parts, cost: spent } }: { dossier: Dossier }): VNode {
  const { implementation_approval: approval, merge_approval: merge, approval_digest, approval_signed } = idea;
  const caveat =
    approval?.digest === approval_digest
      ? !approval_signed && 'not signed by this home folder'
      : 'void: the idea has changed since';
  const { calls, input_tokens, output_tokens } = spent.total;
  return (
    <>
      <Fields
        of={{
          Approved: approval && [approval.actor, caveat].filter(Boolean).join(', '),
          'Merge approved': merge && (
            <>
              {merge.actor}
              {merge.head_sha && (
                <>
                  , for <Sha of={merge.head_sha} />
                </>
              )}
            </>
          ),
          Closes: idea.closes_issue && `issue #${idea.closes_issue}, when it is merged`,
          Digest: <Sha of={approval_digest} />,
        }}
      />
      {parts.map(
        ({ name, pull }) =>
          pull && (
            <Fields
              key={name}
              of={{
                Repository: name,
                'Pull request': pull.pr_url && <PullLink url={pull.pr_url} />,
                Branch: !pull.pr_url && pull.branch,
                Head: <Sha of={pull.head_sha} />,
              }}
            />
          ),
      )}
      {calls > 0 && (
        <Fields
          of={{
            Cost: <strong>{cost(spent.total)}</strong>,
            ...Object.fromEntries(
              Object.entries(spent.total.usd > 0 ? spent.by_provider : {}).map(([provider, used]) => [
                provider,
                cost(used),
              ]),
            ),
            Calls: `${calls}, with ${compact(input_tokens + output_tokens)} tokens`,
          }}
        />
      )}
    </>
  );
}
