// Keeps a view up to date, and sends its forms without leaving it. All markup comes from the server.

const SHORTEST_WAIT_MS = 1000;
const TIMEOUT_MS = 45_000;

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const connection = /** @type {HTMLElement} */ (document.getElementById("connection"));
/** The entity tag of the view as it is shown, if it has one. */
let shownTag = "";
/** Counts requests for the view, so that a late answer can't replace a newer one. */
let lastRequest = 0;

/** @param {ParentNode} root */
function showLocalTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  }
}

/**
 * What can be opened and closed in a region, by a key that stays the same when more is added.
 * @param {Element} region
 */
function foldsIn(region) {
  /** @type {Map<string, HTMLDetailsElement>} */
  const folds = new Map();
  for (const fold of region.querySelectorAll("details")) {
    let key = fold.id || fold.querySelector("summary")?.textContent || "";
    while (folds.has(key)) key += "+";
    folds.set(key, fold);
  }
  return folds;
}

/**
 * Replaces a region, and keeps what the reader has done in it: what is open, typed, scrolled and focused.
 * @param {HTMLElement} old
 * @param {HTMLElement} fresh
 */
function replace(old, fresh) {
  const focused = old.contains(document.activeElement) ? document.activeElement : null;
  let toFocus = focused?.id ? fresh.querySelector(`#${CSS.escape(focused.id)}`) : null;
  const freshFolds = foldsIn(fresh);
  for (const [key, fold] of foldsIn(old)) {
    const freshFold = freshFolds.get(key);
    if (!freshFold) continue;
    if (fold.dataset.touched) {
      freshFold.open = fold.open;
      freshFold.dataset.touched = "yes";
    }
    if (focused?.parentElement === fold) toFocus ??= freshFold.querySelector("summary");
  }
  for (const field of old.querySelectorAll("textarea[id], input[id], select[id]")) {
    fresh.querySelector(`#${CSS.escape(field.id)}`)?.replaceWith(field);
  }
  if (focused && !toFocus) {
    const links = [...fresh.querySelectorAll("a")];
    toFocus = links.find((link) => link.getAttribute("href") === focused.getAttribute("href")) ?? main;
  }
  const scrolled = [...old.querySelectorAll(".scroll, pre")].map((box) => [box.scrollLeft, box.scrollTop]);
  old.replaceWith(fresh);
  fresh.querySelectorAll(".scroll, pre").forEach((box, index) => box.scrollTo(scrolled[index]?.[0] ?? 0, scrolled[index]?.[1] ?? 0));
  const target = focused?.isConnected ? focused : toFocus;
  if (target instanceof HTMLElement) target.focus({ preventScroll: true });
}

/**
 * Makes the view like a newer copy of it. A region that has not changed is left alone.
 * @param {Document} page
 */
function update(page) {
  showLocalTimes(page);
  document.title = page.title;
  const regions = [...page.querySelectorAll("main > [data-version]")];
  for (const old of main.querySelectorAll(":scope > *")) {
    if (regions.some((region) => region.id === old.id)) continue;
    if (old.contains(document.activeElement)) main.focus({ preventScroll: true });
    old.remove();
  }
  /** @type {Element | null} */
  let previous = null;
  for (const fresh of [...regions, ...page.querySelectorAll("#tabs")]) {
    if (!(fresh instanceof HTMLElement)) continue;
    const old = document.getElementById(fresh.id);
    if (!old && previous) previous.after(fresh);
    else if (!old) main.prepend(fresh);
    else if (old.dataset.version !== fresh.dataset.version) replace(old, fresh);
    previous = document.getElementById(fresh.id);
  }
}

/** @param {Response} response */
async function parse(response) {
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

async function refresh() {
  const request = ++lastRequest;
  try {
    const headers = new Headers(shownTag ? { "If-None-Match": shownTag } : {});
    const response = await fetch(location.href, { headers, signal: AbortSignal.timeout(TIMEOUT_MS) });
    const page = response.ok ? await parse(response) : null;
    if (request !== lastRequest) return;
    if (response.status === 401) {
      connection.textContent = "You have been signed out. Reload the page to sign in.";
    } else if (page || response.status === 304) {
      connection.textContent = "";
    } else {
      connection.textContent = `The server answers with the error ${response.status}. Trying again…`;
    }
    if (page) {
      shownTag = response.headers.get("ETag") ?? "";
      update(page);
    }
  } catch {
    connection.textContent = "The connection is lost, so this may be out of date. Trying again…";
  }
}

/** A view that is slow to make is asked for less often, and so is one that nobody is looking at. */
async function keepRefreshing() {
  const started = performance.now();
  await refresh();
  const wait = Math.min(5 * (performance.now() - started), 10 * SHORTEST_WAIT_MS);
  setTimeout(keepRefreshing, document.hidden ? 15 * SHORTEST_WAIT_MS : Math.max(SHORTEST_WAIT_MS, wait));
}

/**
 * @param {HTMLFormElement} form
 * @param {string} text
 * @param {"alert" | "status"} role
 */
function tellResult(form, text, role) {
  form.querySelector(".result")?.remove();
  const notice = document.createElement("p");
  notice.className = role === "alert" ? "result notice bad" : "result dim";
  notice.role = role;
  notice.textContent = text;
  form.append(notice);
}

/**
 * If this fails, what was typed stays in the form.
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 */
async function send(form, button) {
  const body = new URLSearchParams([...new FormData(form, button)].map(([name, value]) => [name, String(value)]));
  const address = button?.getAttribute("formaction") ?? form.action;
  const response = await fetch(address, { method: "POST", body, signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (!response.ok) {
    const alert = (await parse(response)).querySelector("[role=alert]");
    alert?.querySelector("br")?.replaceWith("\n");
    tellResult(form, alert?.textContent ?? `The server answers with the error ${response.status}.`, "alert");
  } else if (new URL(response.url).pathname !== location.pathname) {
    location.assign(response.url);
  } else {
    form.reset();
    tellResult(form, "Sent.", "status");
    await refresh();
  }
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || !form.hasAttribute("data-inline")) return;
  event.preventDefault();
  if (form.hasAttribute("aria-busy")) return;
  form.setAttribute("aria-busy", "true");
  send(form, event.submitter)
    .catch(() => tellResult(form, "The server didn't answer, so this may not have been sent. Try again.", "alert"))
    .finally(() => form.removeAttribute("aria-busy"));
});

// A key on a summary makes a click too.
document.addEventListener("click", (event) => {
  const fold = event.target instanceof Element ? event.target.closest("summary")?.parentElement : null;
  if (fold) fold.dataset.touched = "yes";
});

showLocalTimes(document);
if (main.hasAttribute("data-live")) {
  setTimeout(keepRefreshing, SHORTEST_WAIT_MS);
  document.addEventListener("visibilitychange", () => void (document.hidden || refresh()));
}
