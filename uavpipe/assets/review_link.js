// The review page's calls to its server. The server refuses a change from a page that is behind.

class BehindError extends Error {}

const link = {
  version: null,

  async call(path, body) {
    const isJson = body !== undefined && !(body instanceof FormData);
    const headers = { "Review-Version": String(this.version), ...(isJson && { "Content-Type": "application/json" }) };
    const request = { method: body === undefined ? "GET" : "POST", headers, body: isJson ? JSON.stringify(body) : body };
    const response = await fetch(path, request).catch(() => null);
    if (!response || response.status === 404) {
      throw new Error("This page is left from a review that has ended. Its decisions are kept. Run uavpipe review again, and use the new page.");
    }
    if (!response.ok) throw new (response.status === 409 ? BehindError : Error)(await response.text());
    return response.json();
  },
};
