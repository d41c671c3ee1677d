// This script keeps an open page current, and keeps the reader's place while it does so.
const SECONDS = Number(document.currentScript.dataset.refresh);
const PATIENCE_SECONDS = 10;
const byId = id => document.getElementById(id);
const all = selector => [...document.querySelectorAll(selector)];
// A part is replaced only if it has changed, so a command that the reader has selected stays selected.
const served = new Map(all('.part').map(part => [part.id, part.outerHTML]));
let picked;

// Shows the node that the reader picked, or else the first one that was shown.
function showPicked() {
  if (location.hash.startsWith('#node-')) picked = location.hash.slice(1);
  picked ??= document.querySelector('.story')?.id;
  for (const story of all('.story')) story.classList.toggle('picked', story.id === picked);
  for (const card of all('.card')) card.ariaCurrent = card.hash === `#${picked}`;
  byId('no-story').classList.toggle('picked', Boolean(picked) && !byId(picked));
}

// Returns a function that brings the reader back to this place.
function rememberPlace() {
  const top = element => element.getBoundingClientRect().top;
  const anchor = all('main .part').findLast(part => part.offsetHeight && top(part) < innerHeight / 2);
  const anchorTop = anchor && scrollY > 0 ? top(anchor) : null;
  const focused = document.activeElement.id;
  const folds = all('details[id]').map(fold => [fold.id, fold.open]);
  const boxes = all('.scroll[id]').map(box => [box.id, box.scrollLeft, box.scrollTop]);
  return () => {
    for (const [id, open] of folds) byId(id)?.toggleAttribute('open', open);
    if (focused.startsWith('card-')) byId(focused)?.closest('details')?.toggleAttribute('open', true);
    for (const [id, left, down] of boxes) byId(id)?.scrollTo(left, down);
    byId(focused)?.focus({ preventScroll: true });
    if (anchorTop !== null) scrollBy(0, top(byId(anchor.id)) - anchorTop);
  };
}

function show(page) {
  for (const part of page.querySelectorAll('.part')) {
    if (served.get(part.id) === part.outerHTML) continue;
    served.set(part.id, part.outerHTML);
    byId(part.id).replaceWith(part);
  }
  document.title = page.title;
  document.body.className = page.body.className;
  showPicked();
}

async function refresh() {
  const page = await fetch(location.pathname, { signal: AbortSignal.timeout(PATIENCE_SECONDS * 1000) })
    .then(answer => answer.text())
    .then(text => new DOMParser().parseFromString(text, 'text/html'))
    .catch(() => null);
  // A proxy may answer with a page of its own.
  const isAnswered = Boolean(page?.querySelector('#stories.part'));
  // Another version of the monitor has another script and style, which only a reload brings.
  if (isAnswered && page.body.dataset.version !== document.body.dataset.version) return location.reload();
  const restorePlace = rememberPlace();
  if (isAnswered) show(page);
  else document.title = 'Out of reach: outlive';
  document.body.classList.toggle('out-of-reach', !isAnswered);
  restorePlace();
}

showPicked();
addEventListener('hashchange', showPicked);
// A browser slows the timers of a hidden tab.
document.addEventListener('visibilitychange', () => document.hidden || refresh());
setInterval(refresh, SECONDS * 1000);
