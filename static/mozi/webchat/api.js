import { format } from "./dom.js";

export class ApiError extends Error {
  /** `status` is 0 when the server was not reached. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export async function api(method, path, body) {
  const isJson = body && !(body instanceof FormData);
  const headers = { "X-CSRFToken": document.cookie.match(/(?:^|; )csrftoken=([^;]*)/)?.[1] ?? "" };
  if (isJson) headers["Content-Type"] = "application/json";
  let response, text;
  try {
    // A connection that died silently must not hold up the next refresh for ever.
    const signal = method === "GET" ? AbortSignal.timeout(30_000) : null;
    response = await fetch(`/api/${path}`, { method, headers, signal, body: isJson ? JSON.stringify(body) : body });
    text = await response.text();
  } catch {
    throw new ApiError(gettext("Mozi cannot be reached. Check your connection, then try again."), 0);
  }
  const data = text && response.headers.get("Content-Type")?.includes("json") ? JSON.parse(text) : null;
  if (response.ok) return data;
  if (response.status === 401) location.assign(`/login?next=${encodeURIComponent(location.pathname)}`);
  const unexplained = format(gettext("The server answered with error %(status)s. Try again."), response);
  throw new ApiError(typeof data?.detail === "string" ? data.detail : unexplained, response.status);
}

export const get = (path, query = {}) => api("GET", `${path}?${new URLSearchParams(query)}`);
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
export const workspaceUrl = (conversationId, path) =>
  `/api/conversations/${conversationId}/file?${new URLSearchParams({ path })}`;

/** One run at a time. Calls made during a run share one more, so each sees what was true when it was made. */
export function coalesced(work) {
  let last = Promise.resolve();
  let next = null;
  const run = () => {
    next = null;
    return work();
  };
  return () => (next ??= last = last.then(run, run));
}
