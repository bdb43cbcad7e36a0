// base is the sidecar's address as this browser reaches it, with any path prefix.
export const base = new URL("../", import.meta.url);

// Several agents may share an origin, each under its own prefix. A browser may also refuse
// storage, and then the console only forgets on reload.
function slot(area, name) {
  const key = `a2a-console:${base.pathname}:${name}`;
  return {
    read() {
      try {
        return JSON.parse(window[area].getItem(key));
      } catch {
        return null;
      }
    },
    write(value) {
      try {
        window[area].setItem(key, JSON.stringify(value));
      } catch {}
    },
  };
}

export const savedCredential = slot("sessionStorage", "credential");
export const savedTimelines = slot("sessionStorage", "timelines");
export const savedConversations = slot("localStorage", "conversations");
